"""Whether a Redis is of a kind, and has the settings, that the bot's state is safe in."""

import logging
from typing import Any, Literal, NamedTuple

from redis import AuthenticationError, Redis, RedisError, ResponseError
from redis.exceptions import ClusterCrossSlotError
from redis.sentinel import MasterNotFoundError

from whyqueued.adapters.redis import NotPrimary, key
from whyqueued.errors import UserError

log = logging.getLogger(__name__)


class Problem(NamedTuple):
    severity: Literal["unusable", "down", "risky"]
    text: str


_CLUSTER_MODE = Problem(
    "unusable",
    "Redis runs in cluster mode, which is not supported: the bot writes several keys in one "
    "transaction. Point redis.url at a single primary, or at Sentinel.",
)
_IS_SENTINEL = Problem(
    "unusable", "redis.url names a Sentinel. Write it as redis+sentinel://HOST:PORT/MASTER_NAME."
)


def problem_with(redis: Redis) -> Problem | None:
    try:
        info = _info(redis)
        if info.get("cluster_enabled"):
            return _CLUSTER_MODE
        if "sentinel_masters" in info:
            return _IS_SENTINEL
        # Two keys at once, since a proxy in front of a cluster may deny being one.
        with redis.pipeline() as writes:
            writes.set(key("doctor"), 1, ex=1)
            writes.set(key("doctor", "2"), 1, ex=1)
            writes.execute()
    except RedisError as error:
        return _failure(error)
    policy = info.get("maxmemory_policy")
    if policy is None:
        text = (
            "Redis does not show its maxmemory-policy. Unless it is noeviction, posts can repeat."
        )
        return Problem("risky", text)
    if policy != "noeviction":
        return Problem(
            "risky",
            f"Redis's maxmemory-policy is {policy}, so when it is full it forgets what was "
            "posted, and posts repeat. Set it to noeviction.",
        )
    return None


def _info(redis: Redis) -> dict[str, Any]:
    """Hosted services forbid CONFIG GET, and an ACL may forbid INFO as well."""
    try:
        return redis.info()
    except ResponseError:
        return {}


def _failure(error: RedisError) -> Problem:
    if isinstance(error, ClusterCrossSlotError) or "cluster mode" in str(error):
        return _CLUSTER_MODE
    match error:
        case AuthenticationError():
            text = "Redis refused the password. Check redis.password."
        case MasterNotFoundError():
            text = (
                "No Sentinel names a working master. Check the addresses and the master's name "
                "in redis.url, and redis.sentinel_password."
            )
        case NotPrimary():
            text = f"{error} Point redis.url at the primary's endpoint, or at Sentinel."
        case _:
            text = f"{error} Check redis.url, and that Redis is running and takes writes."
    return Problem("down", text)


class RedisMonitor:
    """Keeps looking, since Redis may be down at start-up or be replaced afterwards."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._logged: Problem | None = None

    def refuse_if_unusable(self) -> None:
        problem = problem_with(self._redis)
        if problem and problem.severity == "unusable":
            raise UserError(problem.text)
        self._log(problem)

    def log_changes(self) -> None:
        self._log(problem_with(self._redis))

    def _log(self, problem: Problem | None) -> None:
        if problem and problem != self._logged:
            log.log(logging.WARNING if problem.severity == "risky" else logging.ERROR, problem.text)
        self._logged = problem
