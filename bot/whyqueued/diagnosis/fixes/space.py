"""How much the nodes and the quotas could give the stuck pods."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile

from whyqueued.diagnosis.fixes.amounts import rounded_down
from whyqueued.diagnosis.fixes.pending import PendingPods
from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.quota.pool_policy import OverPersonalQuota, OverPoolQuota
from whyqueued.diagnosis.quota.resource_quota import OverNamespaceQuota
from whyqueued.model.causes import Trait
from whyqueued.model.quantities import Resources, is_accelerator, is_bytes
from whyqueued.model.shared_gpus import shares_gpu


class Space:
    """What is free now or, if `idle`, once all other work has ended."""

    def __init__(self, trial: Trial, pending: PendingPods, *, idle: bool = False) -> None:
        self.pending = pending
        nodes, scarce = trial.case.snapshot.nodes, pending.scarce
        causes = Trait.SIZE.causes | (Trait.HELD_ON_NODE.causes if idle else set())
        states = (nodes[name] for name in pending.near.nodes_with_only(causes))
        frees = (each.largest if idle else each.free for each in states)
        gpus = [name for name in pending.requests if is_accelerator(name)]
        # For a pod that asks for part of a card, the count of GPUs is not its size.
        self.gpu = gpus[0] if len(gpus) == 1 and not shares_gpu(pending.pod_set.pod) else None
        self._frees = sorted(frees, key=lambda free: -free.get(scarce, 0))
        self.quota = _quota_left(trial, pending, idle)

    def holds(self, requests: Resources, pods: int) -> bool:
        return self._allows(requests, pods) and self._has_room(requests, pods)

    def _allows(self, requests: Resources, pods: int) -> bool:
        return all(requests.get(name, 0) * pods <= left for name, left in self.quota.items())

    def most_elastic(self) -> Resources | None:
        """The most CPU, memory and disk that every pod can have, losing the smallest share."""
        requests, pods = self.pending.requests, self.pending.pods
        elastic = {name: n for name, n in requests.items() if name == "cpu" or is_bytes(name)}
        fixed = {name: n for name, n in requests.items() if name not in elastic}
        if not elastic or not self._allows(fixed, pods):
            return None

        def slots(free: Resources) -> Iterator[tuple[float, Resources, int]]:
            share = min(free.get(name, 0) / wanted for name, wanted in elastic.items())
            return ((-share / n, free, n) for n in range(1, self.pending.room(free, fixed) + 1))

        roomy = self._candidates(fixed)
        best = list(islice(heapq.merge(*map(slots, roomy), key=lambda each: each[0]), pods))
        if len(best) < pods:
            return None
        most = {name: min(free.get(name, 0) // n for _, free, n in best) for name in elastic}
        for name in elastic.keys() & self.quota.keys():
            most[name] = min(most[name], self.quota[name] // pods)
        return {name: rounded_down(name, n) for name, n in most.items() if n < elastic[name]}

    def _has_room(self, requests: Resources, pods: int) -> bool:
        for free in self._candidates(requests):
            pods -= self.pending.room(free, requests)
            if pods <= 0:
                return True
        return False

    def _candidates(self, requests: Resources) -> Iterator[Resources]:
        scarce = self.pending.scarce
        wanted = requests.get(scarce, 0)
        return takewhile(lambda free: free.get(scarce, 0) >= wanted, self._frees)


def _quota_left(trial: Trial, pending: PendingPods, idle: bool) -> Resources:
    """What the quotas that hold it back leave for these pods, after its other roles."""
    taken: Counter[str] = Counter()
    for pod_set in trial.found.pod_sets:
        if pod_set.name not in pending.names:
            charge = pod_set.pod.shape.requests | {"pods": 1}
            taken.update({name: amount * pod_set.needed for name, amount in charge.items()})
    left: Resources = {}
    for name, whole, remaining in _quotas(trial, pending.scarce):
        amount = max((whole if idle else remaining) - taken[name], 0)
        left[name] = min(left.get(name, amount), amount)
    return left


def _quotas(trial: Trial, gpu: str) -> Iterator[tuple[str, int, int]]:
    """A resource, with its whole quota and what is left of that."""
    for over in trial.facts(OverNamespaceQuota):
        name = over.resource.removeprefix("requests.").removeprefix("limits.")
        yield name.removeprefix("count/"), over.hard, over.hard - over.used
    for pool in trial.facts(OverPoolQuota):
        yield gpu, pool.quota, pool.quota - pool.used
    for personal in trial.facts(OverPersonalQuota):
        yield gpu, personal.quota, personal.quota - sum(each.gpus for each in personal.holders)
    line = trial.found.queue.line
    if (
        line
        and line.resource
        and line.remaining is not None
        and trial.causes & Trait.QUEUE_QUOTA.causes
    ):
        yield line.resource, line.quota or line.remaining, line.remaining
