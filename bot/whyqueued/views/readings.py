"""What a metrics service can tell of one cluster. Whatever has no sample is absent."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from whyqueued.views.filters import Window

PodKey = tuple[str, str]
"""Namespace and name."""


class Utilisation(NamedTuple):
    gpu: Mapping[PodKey, float] = {}
    """From 0 to 1."""
    cpu: Mapping[PodKey, float] = {}
    """In CPUs."""


class Filesystem(NamedTuple):
    hosts: tuple[str, ...]
    """Names that its node may go by, likeliest first."""
    mountpoint: str
    size: float
    available: float
    read_only: bool = False


class Disks(NamedTuple):
    filesystems: Sequence[Filesystem] = ()
    pods: Mapping[PodKey, float] = {}


class Xid(NamedTuple):
    """The last error code of one GPU, which stays after it recovers."""

    hosts: tuple[str, ...]
    gpu: str
    code: int
    new: bool
    """It appeared within the last hour."""


class Metrics(Protocol):
    """Each method raises `UserError` with the reason when it cannot tell."""

    def check(self) -> bool:
        """Whether there is a service to ask."""

    def utilisation(self, cluster: str, window: Window) -> Utilisation: ...
    def disks(self, cluster: str, at: float) -> Disks: ...
    def xids(self, cluster: str, at: float) -> Sequence[Xid]: ...
