"""Why a node's cards do not take a pod's shares."""

from typing import ClassVar, Literal

from whyqueued.diagnosis.scheduler.filters.shared_gpus.ledger import Lack
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Rejection
from whyqueued.model.shared_gpus import Scheme


class CardsInUse(Rejection, frozen=True):
    CAUSE = Cause.CAPACITY_FULL

    scheme: Scheme
    lacking: Lack | Literal["together"]
    """`together`: enough cards have room, but not on one NUMA node or for every container."""
    cards: int
    with_room: int
    wanted: int
    free: int
    """These two are MiB, or for `cores` percent, on the card that is nearest to having room."""
    in_percent: bool = False
    """The card's memory is unknown, so they are percent of it."""


class CardTooSmall(Rejection, frozen=True):
    CAUSE = Cause.LARGER_THAN_ANY_NODE

    scheme: Scheme
    lacking: Literal["cards", "memory", "together"]
    wanted: int
    most: int
    setting: str
    """The resource or annotation that asks for it."""


class CardsUnhealthy(Rejection, frozen=True):
    CAUSE = Cause.NODES_UNAVAILABLE

    scheme: Scheme
    cards: int
    healthy: int


class NoSuchCard(Rejection, frozen=True):
    CAUSE = Cause.NODE_SELECTOR_MISMATCH

    annotation: str
    value: str
    models: tuple[str, ...]


class GpuMemoryUnknown(Rejection, frozen=True):
    """KAI is asked for memory, on a node without the label that says how much a card has."""

    CAUSE = Cause.RESOURCE_NOT_ADVERTISED
    distance: ClassVar[int] = 6

    wanted: int
    label: str

    @property
    def verdict(self) -> Verdict:
        return Verdict.NEEDS_ADMIN


class GpusNotShared(Rejection, frozen=True):
    CAUSE = Cause.RESOURCE_NOT_ADVERTISED
    distance: ClassVar[int] = 20

    scheme: Scheme


class OneShareOnly(Rejection, frozen=True):
    """Under MPS the scheduler places such a pod, and the node then refuses it."""

    CAUSE = Cause.LARGER_THAN_ANY_NODE

    resource: str
    wanted: int
