"""What is taken of each card on a node, and whether a share fits beside it."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from whyqueued.model.nodes import NodeState
from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.records import Value
from whyqueued.model.shared_gpus import (
    NVIDIA_GPU,
    Card,
    Scheme,
    Share,
    card_number,
    kai_card_memory,
    kai_share,
    registered,
    shares_asked,
)

KAI_MEMORY_IF_UNKNOWN = 100
"""KAI's stand-in, in MiB, so that fractions still work on a node without the label."""
_NO_SLOT_LIMIT = 1 << 20

Lack = Literal["slots", "memory", "cores", "whole"]


class CardState(Value, frozen=True):
    card: Card
    slots: int = 0
    memory: int = 0
    cores: int = 0
    """These three are what is taken."""

    @property
    def free_memory(self) -> int:
        return max(self.card.memory - self.memory, 0)

    @property
    def load(self) -> float:
        card = self.card
        pairs = ((self.slots, card.slots), (self.memory, card.memory), (self.cores, card.cores))
        return sum(taken / whole for taken, whole in pairs if whole)

    def plus(self, memory: int, cores: int = 0) -> "CardState":
        return CardState(self.card, self.slots + 1, self.memory + memory, self.cores + cores)

    def lacks(self, share: Share, alone: bool = False) -> Lack | None:
        card = self.card
        if self.slots >= card.slots:
            return "slots"
        if self.slots and (alone or share.cores == card.cores == 100):
            return "whole"
        if self.free_memory < share.memory_on(card):
            return "memory"
        # A card whose cores are all promised takes no pod, not even one that asks for none.
        return "cores" if card.cores and card.cores - self.cores < max(share.cores, 1) else None


Cards = tuple[CardState, ...]


class Wishes(Value, frozen=True):
    """What a pod's annotations say of the cards that it will accept."""

    by_annotation: tuple[tuple[str, str], ...] = ()
    same_numa: bool = False
    alone: bool = False
    spread: bool = False

    @classmethod
    def of(cls, pod: Pod, scheme: Scheme) -> "Wishes":
        said = pod.annotations
        chosen = tuple((k, said[k]) for k in _CHOOSERS.get(scheme, ()) if said.get(k, "").strip())
        if scheme != "HAMi":
            return cls(chosen)
        policy = said.get("hami.io/gpu-scheduler-policy", "")
        numa = said.get("nvidia.com/numa-bind", "").lower() in ("true", "t", "1")
        return cls(chosen, numa, alone="mutex" in policy, spread="binpack" not in policy)

    def refusal(self, card: Card) -> tuple[str, str] | None:
        """The annotation that rules the card out, with its value."""
        for key, value in self.by_annotation:
            listed = [each.strip() for each in value.split(",") if each.strip()]
            if key.endswith("gputype"):
                named = any(each.upper() in card.model.upper() for each in listed)
            else:
                named = card.id in listed if key.endswith("uuid") else card.mode in value
            if named == ("nouse-" in key):
                return key, value
        return None


_BY_MODEL = ("nvidia.com/use-gputype", "nvidia.com/nouse-gputype")
_CHOOSERS: dict[Scheme, tuple[str, ...]] = {
    "HAMi": (
        *_BY_MODEL,
        *(f"nvidia.com/{n}" for n in ("use-gpuuuid", "nouse-gpuuuid", "vgpu-mode")),
    ),
    "Volcano vGPU": (
        *_BY_MODEL,
        *(f"volcano.sh/vgpu-{name}" for name in ("use-gpuuuid", "nouse-gpuuuid", "mode")),
    ),
}


class Ledger(Value, frozen=True):
    scheme: Scheme
    cards: Cards
    pods: tuple[tuple[Pod, ...], ...]
    """By card."""

    def emptied(self) -> Cards:
        """With all work gone; a card that a DaemonSet uses stays as it is."""
        pairs = zip(self.cards, self.pods, strict=True)
        return tuple(c if any(map(is_daemon, pods)) else CardState(c.card) for c, pods in pairs)


def ledger_of(state: NodeState) -> Ledger | None:
    """A node that registers no cards is read as KAI would read it."""
    if (found := registered(state.node)) is None:
        return _kai_ledger(state)
    scheme, listed = found
    cards = [CardState(each) for each in listed]
    positions = {card_number(each.id): n for n, each in enumerate(listed)}
    pods: list[list[Pod]] = [[] for _ in cards]
    for pod in state.pods:
        for use in pod.cards:
            if (n := positions.get(use.card)) is not None:
                cards[n] = cards[n].plus(use.memory, use.cores)
                pods[n].append(pod)
    return _with_unassigned(scheme, cards, pods, [pod for pod in state.pods if not pod.cards])


def _kai_ledger(state: NodeState) -> Ledger | None:
    count = state.node.allocatable.get(NVIDIA_GPU, 0)
    if not 0 < count <= 1024:
        return None
    memory = kai_card_memory(state.node) or KAI_MEMORY_IF_UNKNOWN
    card = Card(slots=_NO_SLOT_LIMIT, memory=memory, model=state.node.gpu_model or "", healthy=True)
    cards: list[CardState] = []
    pods: list[list[Pod]] = []
    positions: dict[int, int] = {}
    unassigned = []
    for pod in state.pods:
        if (share := kai_share(pod)) is None:
            # A pod that holds a whole GPU and names a card only reserves it for the fractions.
            for _ in range(0 if pod.cards else min(pod.held.get(NVIDIA_GPU, 0), count)):
                cards.append(CardState(card).plus(memory))
                pods.append([pod])
            continue
        unassigned += [] if pod.cards else [pod]
        for use in pod.cards:
            if (n := positions.setdefault(use.card, len(cards))) == len(cards):
                cards.append(CardState(card))
                pods.append([])
            cards[n] = cards[n].plus(share.memory_on(card))
            pods[n].append(pod)
    pods += [[] for _ in range(count - len(cards))]
    cards += [CardState(card)] * (count - len(cards))
    return _with_unassigned("KAI", cards, pods, unassigned)


def _with_unassigned(
    scheme: Scheme, cards: list[CardState], pods: list[list[Pod]], unassigned: Sequence[Pod]
) -> Ledger:
    """A pod that a simulation has placed names no card, so it takes the one it would be given."""
    for pod in unassigned:
        for share in shares_asked(pod, scheme):
            chosen = choose(cards, share, Wishes.of(pod, scheme))
            if chosen is None:
                # It is on the node all the same, so it overfills the emptiest cards.
                chosen = sorted(range(len(cards)), key=lambda n: cards[n].load)[: share.cards]
            for n in chosen:
                cards[n] = cards[n].plus(share.memory_on(cards[n].card), share.cores)
                pods[n].append(pod)
    return Ledger(scheme, tuple(cards), tuple(map(tuple, pods)))


def is_open(card: Card, wishes: Wishes) -> bool:
    return card.healthy and card.mode != "mig" and wishes.refusal(card) is None


def choose(cards: Sequence[CardState], share: Share, wishes: Wishes) -> list[int] | None:
    """The cards that one container would get: the emptiest under `spread`, else the fullest."""
    by_numa: dict[int, list[int]] = {}
    for n in sorted(range(len(cards)), key=lambda n: cards[n].load, reverse=not wishes.spread):
        if is_open(cards[n].card, wishes) and not cards[n].lacks(share, wishes.alone):
            chosen = by_numa.setdefault(cards[n].card.numa if wishes.same_numa else 0, [])
            chosen.append(n)
            if len(chosen) == share.cards:
                return chosen
    return None


def copies(cards: Cards, shares: Sequence[Share], wishes: Wishes, most: int) -> int:
    """How many pods fit one after another, up to `most`."""
    left = list(cards)
    for done in range(most):
        for share in shares:
            if (chosen := choose(left, share, wishes)) is None:
                return done
            for n in chosen:
                left[n] = left[n].plus(share.memory_on(left[n].card), share.cores)
    return most


def anonymous(cards: Cards, wishes: Wishes) -> Cards:
    """Without serial numbers, unless the pod asks by them, so that like nodes are judged once."""
    if any(key.endswith("uuid") for key, _ in wishes.by_annotation):
        return cards
    return tuple([replace(each, card=replace(each.card, id="")) for each in cards])
