"""What a sweep sees, and what is remembered between sweeps."""

import hashlib
from collections.abc import Iterator
from typing import Literal

import msgspec

from whyqueued.access.audience import Audience
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.diagnosis.workloads.like_jobs import name_stem
from whyqueued.model.answer import Answer
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.history import Category, IssuedForecast, Stretch
from whyqueued.model.records import Ref

Outcome = Literal["started", "exited", "finished", "deleted"]
PostKind = Literal["waiting", "digest", "ended", "reminder", "orders", "idle", "weekly"]


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:20]


class Workload(msgspec.Struct, frozen=True):
    cluster: str
    ref: Ref
    uid: str
    """Tells a resubmitted job from the one that it replaced."""

    @property
    def id(self) -> str:
        return digest(self)

    @classmethod
    def of(cls, answer: Answer) -> "Workload":
        return cls(answer.workload.cluster, answer.workload.ref, answer.workload.uid)

    @property
    def query(self) -> Query:
        return Query.of(self.cluster, self.ref)

    @property
    def own_team(self) -> Audience:
        """Sees this workload's namespace, and nothing else."""
        return Audience(grants=frozenset({f"{self.cluster}/{self.ref.namespace}"}), public=True)

    def seen_by(self, audience: Audience) -> bool:
        return audience.sees(self.cluster, self.ref.namespace)


class Reason(msgspec.Struct, frozen=True):
    cause: Cause
    verdict: Verdict
    shared: str
    """What work with this cause has in common: the thing at fault, or else a pool or an owner."""
    never: bool = False

    @property
    def needs_action(self) -> bool:
        return self.never or self.verdict in (Verdict.CHANGE_JOB, Verdict.NEEDS_ADMIN)


class Wait(msgspec.Struct, frozen=True, kw_only=True):
    workload: Workload
    since: float
    reason: Reason
    owner: str | None = None
    pool: str | None = None
    queue: str | None = None
    gpus: int = 0
    labels: dict[str, str] = {}
    category: Category = Category.UNKNOWN
    forecast: IssuedForecast | None = None


class ExpiringOrder(msgspec.Struct, frozen=True):
    pool: str
    name: str
    quantity: int
    expires: float


class IdleWork(msgspec.Struct, frozen=True, kw_only=True):
    """Holds GPUs that it hardly uses, in a pool that other people wait for."""

    workload: Workload
    owner: str
    pool: str
    gpus: int
    utilization: float
    others_waiting: int


class Ending(msgspec.Struct, frozen=True):
    outcome: Outcome
    at: float | None = None
    """When its last pod started, if any did."""


class Sighting(msgspec.Struct, frozen=True, kw_only=True):
    """The clusters whose data is current. About the others nothing is concluded."""

    clusters: frozenset[str]
    waits: dict[Workload, Wait]
    endings: dict[Workload, Ending] = {}
    expiring: tuple[ExpiringOrder, ...] = ()
    idle: tuple[IdleWork, ...] = ()


class Episode(msgspec.Struct, frozen=True, kw_only=True):
    """One workload's wait, however many pods it has."""

    workload: Workload
    since: float
    reason: Reason
    verdict_since: float
    owner: str | None = None
    backlog: bool = False
    """It was due already when the bot was deployed, Redis was wiped or the rules changed."""
    left_at: float | None = None
    glimpsed: float | None = None
    """When an ending was first seen. `outcome` follows if it is still so an interval later."""
    outcome: Outcome | None = None
    pool: str | None = None
    queue: str | None = None
    stretches: tuple[Stretch, ...] = ()
    """Each lasts until the next begins."""
    forecast: IssuedForecast | None = None
    """The first that was made for it."""

    @property
    def id(self) -> str:
        return digest(self.workload, self.since)

    @property
    def group(self) -> tuple[str, ...]:
        """Episodes with equal groups share a message."""
        return self.workload.cluster, self.reason.cause, self.reason.shared

    @property
    def sweep(self) -> tuple[str | None, ...]:
        """Equal for like jobs, which are spoken of as one."""
        ref = self.workload.ref
        return self.workload.cluster, ref.namespace, ref.kind, self.owner, name_stem(ref.name)

    @property
    def waited(self) -> float | None:
        return None if self.left_at is None else self.left_at - self.since


class Destination(msgspec.Struct, frozen=True):
    kind: Literal["channel", "user"]
    id: str


class Post(msgspec.Struct, frozen=True, kw_only=True):
    """One Slack message, from the decision to send it until nothing in it can change."""

    id: str
    kind: PostKind
    to: Destination
    created: float
    episodes: tuple[str, ...] = ()
    orders: tuple[ExpiringOrder, ...] = ()
    idle: tuple[IdleWork, ...] = ()
    still_waiting: int = 0
    """In a notice that the first of some like jobs have started: how many have not."""
    mentions: tuple[tuple[str, str], ...] = ()
    """Pairs of an episode and who must act on it."""
    channel: str | None = None
    sent_at: float | None = None
    """Written before sending. While `ts` is unset, Slack may or may not have the message."""
    ts: str | None = None
    """Empty if the message is taken to exist but cannot be found, and so cannot be edited."""
    shown: str | None = None
    """The revision that Slack has."""

    @property
    def follows_waits(self) -> bool:
        return self.kind in ("waiting", "digest")


class Subscription(msgspec.Struct, frozen=True):
    user: str
    episode: Episode
    """Its own copy, since the work may start before any sweep has seen it."""
    told_of_first: bool = False
    """A like job has started, and the subscriber hears no more until the last has."""

    @property
    def id(self) -> str:
        return digest(self.user, self.episode.workload)


class Snooze(msgspec.Struct, frozen=True):
    user: str
    until: float


class State(msgspec.Struct, frozen=True, kw_only=True):
    """Each field is one Redis hash."""

    episodes: dict[str, Episode] = {}
    posts: dict[str, Post] = {}
    subscriptions: dict[str, Subscription] = {}
    snoozes: dict[str, Snooze] = {}
    """By post, as are `acknowledged`."""
    acknowledged: dict[str, str] = {}
    clusters: dict[str, float] = {}
    """When each was last swept."""
    rules: dict[str, str] = {}
    """By cluster, a digest of the rules that it was last swept under."""

    def members(self, post: Post) -> Iterator[Episode]:
        return (self.episodes[member] for member in post.episodes if member in self.episodes)

    def waiting(self, post: Post) -> list[Episode]:
        return [episode for episode in self.members(post) if episode.outcome is None]

    def revision(self, post: Post) -> str:
        """Changes only with what is worth an edit; passing time is not."""
        if not post.follows_waits:
            return post.id
        members = [(e.id, e.outcome or e.reason) for e in self.members(post)]
        return digest(members, self.snoozes.get(post.id), self.acknowledged.get(post.id))
