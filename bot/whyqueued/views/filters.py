"""What a view is narrowed to. Each filter means the same in every view."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from whyqueued.model.controllers import WorkType
from whyqueued.model.records import Value

HOUR, DAY = 3600, 86400


class Window(Value, frozen=True):
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Place(Value, frozen=True, array_like=True):
    """Nodes that no filter tells apart."""

    pool: str = ""
    region: str = ""
    specification: str = ""
    resources: tuple[str, ...] = ()
    declared_specification: str = ""


class Sort(Value, frozen=True, array_like=True):
    """Work that no filter tells apart."""

    project: str
    user: str | None
    type: WorkType | None
    size: int
    """GPUs, over all its pods."""


class Filters(Value, frozen=True, kw_only=True):
    """Values are in lower case. Work or a node must match one value of each filter given."""

    region: tuple[str, ...] = ()
    cluster: tuple[str, ...] = ()
    pool: tuple[str, ...] = ()
    specification: tuple[str, ...] = ()
    resource: tuple[str, ...] = ()
    type: tuple[WorkType, ...] = ()
    size: tuple[tuple[int, int | None], ...] = ()
    user: tuple[str, ...] = ()
    me: tuple[str, ...] = ()
    """The owner names that the user `me` stands for."""
    project: tuple[str, ...] = ()
    last: float | None = None
    start: float | None = None
    end: float | None = None
    over: float | None = None
    evicted: bool = False

    @property
    def timed(self) -> bool:
        return self.last is not None or self.start is not None

    @property
    def on_identity(self) -> bool:
        """Only work that one may see can match such a filter, or it would be a probe."""
        return bool(self.user or self.project or self.type)

    @property
    def on_work(self) -> bool:
        return self.on_identity or bool(self.size)

    @property
    def on_place(self) -> bool:
        return bool(self.region or self.pool or self.specification or self.resource)

    def window(self, now: float, default: float) -> Window:
        end = now if self.end is None else min(self.end, now)
        return Window(end - (self.last or default) if self.start is None else self.start, end)

    def takes_cluster(self, cluster: str) -> bool:
        return _among(cluster, self.cluster)

    def takes_place(self, place: Place) -> bool:
        specification = f"{place.specification} {place.declared_specification}"
        return (
            _among(place.pool, self.pool)
            and _any(self.region, (mentions(place.region, each) for each in self.region))
            and _any(self.specification, (mentions(specification, s) for s in self.specification))
            and _any(self.resource, (_offers(place, each) for each in self.resource))
        )

    def takes_work(self, work: Sort, visible: bool) -> bool:
        sizes = (low <= work.size and (top is None or work.size <= top) for low, top in self.size)
        if not _any(self.size, sizes):
            return False
        if not self.on_identity:
            return True
        return (
            visible
            and _among(work.project, self.project)
            and _among(work.user or "", self.user + self.me)
            and _among(work.type or "", self.type)
        )


class Question(Value, frozen=True, tag="v1"):
    """Slack's buttons carry one, so new fields need defaults."""

    view: str
    filters: Filters = Filters()
    picture: Literal["trend", "map"] | None = None
    output: Literal["csv", "json"] | None = None
    more_nodes: int | None = None
    """For `waits`: how many nodes the replay adds."""


@lru_cache(maxsize=4096)
def mentions(text: str, word: str) -> bool:
    """`h100` and `8xh100` are in `8 × NVIDIA-H100`, but `a10` is not in `A100`."""
    text = text.lower()
    if shape := re.fullmatch(r"(\d+)[x×](.+)", word):
        return text.startswith(f"{shape[1]} × ") and mentions(text, shape[2])
    return re.search(rf"(?<![a-z0-9]){re.escape(word)}(?!\d)", text) is not None


def _among(value: str, wanted: tuple[str, ...]) -> bool:
    return not wanted or value.lower() in wanted


def _any(wanted: tuple[object, ...], matches: Iterable[bool]) -> bool:
    return not wanted or any(matches)


def _offers(place: Place, resource: str) -> bool:
    if resource == "cpu":
        return not place.resources
    if resource == "gpu":
        return any(re.search("gpu|mig-", name) for name in place.resources)
    if resource == "npu":
        return any(re.search("npu|ascend", name, re.IGNORECASE) for name in place.resources)
    return any(resource in name.lower() for name in place.resources)
