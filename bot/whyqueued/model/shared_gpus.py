"""How HAMi, Volcano and KAI describe the cards of a node, and what a pod asks of them."""

import math
import re
import zlib
from functools import lru_cache
from typing import Literal

import msgspec

from whyqueued.model.nodes import Node
from whyqueued.model.pods import Container, Pod
from whyqueued.model.quantities import parse_amount
from whyqueued.model.records import Value

Scheme = Literal["HAMi", "Volcano vGPU", "KAI", "time-slicing", "MPS"]
KaiFault = Literal["both", "fraction", "memory", "count"]

NVIDIA_GPU = "nvidia.com/gpu"
KAI_SCHEDULERS = ("kai-scheduler", "runai-scheduler")
KAI_FRACTION, KAI_MEMORY, KAI_COUNT = "gpu-fraction", "gpu-memory", "gpu-fraction-num-devices"
MEMORY_LABEL = "nvidia.com/gpu.memory"

_HAMI_REGISTER = "hami.io/node-nvidia-register"
_VOLCANO_REGISTER = "volcano.sh/node-vgpu-register"
_WHOLE_NUMBER = re.compile(r"[0-9]{1,18}")
_MEBIBYTES_IN_A_TEBIBYTE = 1 << 20


class ResourceNames(Value, frozen=True):
    cards: str
    memory: str
    percentage: str
    cores: str

    @property
    def parts(self) -> tuple[str, ...]:
        return self.memory, self.percentage, self.cores


RESOURCE_NAMES: dict[Scheme, ResourceNames] = {
    "HAMi": ResourceNames(
        NVIDIA_GPU, "nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores"
    ),
    "Volcano vGPU": ResourceNames(
        "volcano.sh/vgpu-number",
        "volcano.sh/vgpu-memory",
        "volcano.sh/vgpu-memory-percentage",
        "volcano.sh/vgpu-cores",
    ),
}
_PARTS = frozenset(name for names in RESOURCE_NAMES.values() for name in names.parts)


class Card(Value, frozen=True):
    """One physical GPU, under the names of HAMi's JSON."""

    id: str = ""
    slots: int = msgspec.field(default=0, name="count")
    memory: int = msgspec.field(default=0, name="devmem")
    """In MiB."""
    cores: int = msgspec.field(default=0, name="devcore")
    """In percent; over 100 where the administrator oversubscribes."""
    model: str = msgspec.field(default="", name="type")
    numa: int = 0
    mode: str = ""
    healthy: bool = msgspec.field(default=False, name="health")


class Share(Value, frozen=True):
    """What one container asks of each of so many cards."""

    cards: int
    memory: int = 0
    """In MiB; if 0, `fraction` of the card's."""
    fraction: float = 1.0
    cores: int = 0

    def memory_on(self, card: Card) -> int:
        return self.memory or int(card.memory * self.fraction)


class Replicas(Value, frozen=True):
    """NVIDIA's device plugin offers each card so many times, and keeps no account of which."""

    scheme: Scheme
    cards: int
    each: int
    memory: int | None
    """MiB of one card."""


def card_number(card_id: str) -> int:
    """Pods name cards by this number, so that a bundle keeps the link and needs no pseudonym."""
    return zlib.crc32(card_id.encode())


def registered(node: Node) -> tuple[Scheme, tuple[Card, ...]] | None:
    """The cards are empty if the node's annotation cannot be read."""
    if not (said := node.annotations):
        return None
    if _HAMI_REGISTER in said:
        return "HAMi", _hami_cards(said[_HAMI_REGISTER], said.get("hami.io/device-cordon", ""))
    if _VOLCANO_REGISTER in said:
        return "Volcano vGPU", _volcano_cards(said[_VOLCANO_REGISTER])
    return None


@lru_cache(maxsize=8192)
def _hami_cards(text: str, cordoned: str) -> tuple[Card, ...]:
    try:
        if text.lstrip().startswith("["):
            cards = msgspec.json.decode(text, type=tuple[Card, ...])
        else:
            # Before HAMi 2.7: id, slots, memory, cores, model, NUMA node, health[, index, mode].
            cards = tuple(
                Card(f[0], int(f[1]), int(f[2]), int(f[3]), f[4], int(f[5]), "".join(f[8:9]), ok)
                for f in _rows(text)
                for ok in [f[6] == "true"]
            )
    except (msgspec.DecodeError, ValueError, IndexError):
        return ()
    closed = {each.strip() for each in cordoned.split(",")}
    return tuple(msgspec.structs.replace(c, healthy=False) if c.id in closed else c for c in cards)


@lru_cache(maxsize=8192)
def _volcano_cards(text: str) -> tuple[Card, ...]:
    """Its fields are id, slots, memory, model, health and, in later versions, mode."""
    try:
        return tuple(
            Card(f[0], int(f[1]), int(f[2]), 100, f[3], 0, "".join(f[5:6]), f[4] == "true")
            for f in _rows(text)
        )
    except (ValueError, IndexError):
        return ()


def _rows(text: str) -> list[list[str]]:
    return [each.split(",") for each in text.split(":") if each.strip()]


def shares_asked(pod: Pod, scheme: Scheme) -> tuple[Share, ...]:
    """One for each container that runs beside the others, or for the largest init container."""
    if scheme not in RESOURCE_NAMES:
        return (share,) if (share := kai_share(pod)) else ()
    names = RESOURCE_NAMES[scheme]
    if all(name not in pod.shape.requests for name in (names.cards, *names.parts)):
        return ()
    asked = [(each, _share(each, scheme)) for each in pod.shape.containers]
    running = [share for each, share in asked if share and (each.sidecar or not each.init)]
    starting = [share for _, share in asked if share]
    return tuple(running or sorted(starting, key=lambda each: (each.cards, each.memory))[-1:])


def _share(container: Container, scheme: Scheme) -> Share | None:
    names, written = RESOURCE_NAMES[scheme], container.requests | container.limits
    cards, memory, percentage, cores = (
        parse_amount(name, written[name]) if name in written else None
        for name in (names.cards, *names.parts)
    )
    if cards is None:
        implied = any((memory, percentage, cores)) if scheme == "HAMi" else bool(memory)
        cards = int(implied)
    if not cards:
        return None
    if scheme == "HAMi" and cores is None:
        # Its webhook gives the whole card to a container that asks for all its memory.
        cores = 100 if percentage == 100 or (percentage is None and memory is None) else 0
    if scheme != "HAMi" and percentage:
        memory = 0
    return Share(cards, memory or 0, min(percentage or 100, 100) / 100, min(cores or 0, 100))


def kai_share(pod: Pod) -> Share | None:
    """`None` also where KAI's webhook would refuse the annotations."""
    said = pod.annotations
    if not said or (KAI_FRACTION not in said and KAI_MEMORY not in said) or kai_fault(pod):
        return None
    cards = int(said.get(KAI_COUNT, 1))
    return Share(cards, int(said.get(KAI_MEMORY, 0)), float(said.get(KAI_FRACTION, 1)))


def kai_fault(pod: Pod) -> KaiFault | None:
    said = pod.annotations
    ways = (KAI_FRACTION in said) + (KAI_MEMORY in said)
    if ways and ways + (NVIDIA_GPU in pod.shape.requests) > 1:
        return "both"
    try:
        if not 0 < float(said.get(KAI_FRACTION, 0.5)) < 1:
            return "fraction"
    except ValueError:
        return "fraction"
    if not _positive(said.get(KAI_MEMORY, "1")):
        return "memory"
    return "count" if KAI_COUNT in said and not (ways and _positive(said[KAI_COUNT])) else None


def kai_card_memory(node: Node) -> int | None:
    """KAI reads a large label as bytes, and rounds down to 100 MiB."""
    if not (memory := _positive(node.labels.get(MEMORY_LABEL, ""))):
        return None
    return (memory if memory < _MEBIBYTES_IN_A_TEBIBYTE else memory >> 20) // 100 * 100 or None


def kai_portion(share: Share, card_memory: int | None) -> float:
    """The GPUs that it counts as against a queue."""
    if not share.memory:
        return share.cards * share.fraction
    return share.cards * math.ceil(100 * share.memory / card_memory) / 100 if card_memory else 0.0


def replicas_of(node: Node) -> Replicas | None:
    """From the labels of NVIDIA's GPU feature discovery."""
    labels = node.labels
    each = _positive(labels.get("nvidia.com/gpu.replicas", ""))
    if each < 2 or registered(node):
        return None
    offered = node.capacity.get(NVIDIA_GPU) or node.capacity.get(f"{NVIDIA_GPU}.shared", 0)
    strategy = labels.get("nvidia.com/gpu.sharing-strategy")
    mps = strategy == "mps" if strategy else labels.get("nvidia.com/mps.capable") == "true"
    cards = _positive(labels.get("nvidia.com/gpu.count", "")) or offered // each
    if offered <= cards:
        # The labels have changed, and the device plugin has not followed.
        return None
    memory = _positive(labels.get(MEMORY_LABEL, "")) or None
    return Replicas("MPS" if mps else "time-slicing", cards, each, memory)


def shares_gpu(pod: Pod) -> bool:
    """It asks for part of a card in so many words, so its GPU count is not its size."""
    by_resource = not _PARTS.isdisjoint(pod.shape.requests)
    return by_resource or bool(pod.cards) or kai_share(pod) is not None


def _positive(text: str) -> int:
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else 0
