"""What a sweep sees, and what is remembered between sweeps."""

import hashlib
from collections.abc import Iterator
from typing import Literal

import msgspec

Outcome = Literal["started", "exited", "finished", "deleted"]


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:20]


class Workload(msgspec.Struct, frozen=True):
    cluster: str
    namespace: str
    kind: str
    name: str
    uid: str
    """Tells a resubmitted job from the one that it replaced."""

    @property
    def id(self) -> str:
        return digest(self)


class Reason(msgspec.Struct, frozen=True):
    cause: str
    verdict: str
    culprit: str | None = None
    never: bool = False


class Wait(msgspec.Struct, frozen=True, kw_only=True):
    workload: Workload
    since: float
    reason: Reason
    owner: str | None = None
    pool: str | None = None
    queue: str | None = None
    labels: dict[str, str] = {}


class Order(msgspec.Struct, frozen=True):
    pool: str
    name: str
    quantity: float
    expires: float


class Sighting(msgspec.Struct, frozen=True, kw_only=True):
    """The clusters whose data is current. About the others nothing is concluded."""

    clusters: frozenset[str]
    waits: dict[Workload, Wait]
    endings: dict[Workload, Outcome] = {}
    expiring: tuple[Order, ...] = ()


class Episode(msgspec.Struct, frozen=True, kw_only=True):
    """One workload's wait, however many pods it has."""

    workload: Workload
    since: float
    reason: Reason
    verdict_since: float
    left_at: float | None = None
    """When it was first seen not to be waiting."""
    outcome: Outcome | None = None

    @property
    def id(self) -> str:
        return digest(self.workload, self.since)

    @property
    def group(self) -> tuple[str, ...]:
        """Episodes with equal groups share a message."""
        return self.workload.cluster, self.reason.cause, self.reason.culprit or self.workload.uid

    def waited(self, now: float) -> float:
        return (self.left_at if self.outcome and self.left_at else now) - self.since


class Destination(msgspec.Struct, frozen=True):
    kind: Literal["channel", "user"]
    id: str


class Post(msgspec.Struct, frozen=True, kw_only=True):
    """One Slack message, from the decision to send it until nothing in it can change."""

    id: str
    kind: Literal["waiting", "digest", "ended", "reminder", "orders"]
    to: Destination
    created: float
    episodes: tuple[str, ...] = ()
    orders: tuple[Order, ...] = ()
    mentions: tuple[str, ...] = ()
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
    """When each was first swept. A cluster that is missing is new, or Redis was wiped."""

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
