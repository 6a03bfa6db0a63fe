"""The nearest size that fits both the nodes and the quota."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.edits import with_count
from whyqueued.diagnosis.fixes.amounts import capped, own, rounded_down
from whyqueued.diagnosis.fixes.trial import Need, Trial
from whyqueued.diagnosis.identity import type_of
from whyqueued.diagnosis.stages.namespace_quota import OverNamespaceQuota
from whyqueued.diagnosis.stages.pool_policy import OverPersonalQuota, OverPoolQuota
from whyqueued.diagnosis.work import Role
from whyqueued.model.causes import Cause
from whyqueued.model.controllers import WorkType
from whyqueued.model.findings import Fact
from whyqueued.model.quantities import Resources, is_accelerator

_ELASTIC = ("cpu", "memory", "ephemeral-storage")
_ABOUT_SIZE = (Cause.CAPACITY_FULL, Cause.LARGER_THAN_ANY_NODE)
_QUEUE_QUOTAS = {Cause.QUEUE_QUOTA_FULL, Cause.QUEUE_QUOTA_TOO_SMALL}
_MOST_GPU_SIZES = 64


class AskForLess(Fact, frozen=True):
    roles: tuple[str, ...]
    before: Resources
    after: Resources


class SmallerReplicas(Fact, frozen=True, kw_only=True):
    resource: str
    replicas: int
    each: int
    replicas_before: int
    each_before: int
    others: Resources
    """CPU and memory, divided in the same proportion."""


class FewerGpus(Fact, frozen=True):
    roles: tuple[str, ...]
    resource: str
    before: int
    after: int


class FewerReplicas(Fact, frozen=True):
    role: str | None
    before: int
    after: int


class _Space:
    """What the stuck pods could have, were they another size."""

    def __init__(self, trial: Trial, need: Need) -> None:
        self.need = need
        nodes = trial.case.snapshot.nodes
        frees = (nodes[name].free for name in need.near.nodes_with_only(_ABOUT_SIZE))
        gpus = [name for name in need.requests if is_accelerator(name)]
        self.gpu = gpus[0] if len(gpus) == 1 else None
        self.frees = [free for free in frees if not gpus or free.get(gpus[0], 0) > 0]
        self.quota = _quota_left(trial, need, self.gpu)

    def holds(self, requests: Resources, pods: int) -> bool:
        return self.allows(requests, pods) and self._has_room(requests, pods)

    def allows(self, requests: Resources, pods: int) -> bool:
        return all(requests.get(name, 0) * pods <= left for name, left in self.quota.items())

    def most_elastic(self) -> Resources | None:
        """The most CPU, memory and disk that every pod can have, losing the smallest share."""
        requests, pods = self.need.requests, self.need.pods
        elastic = {name: n for name, n in requests.items() if name in _ELASTIC}
        fixed = {name: n for name, n in requests.items() if name not in elastic}
        if not elastic or not self.allows(fixed, pods):
            return None

        def slots(free: Resources) -> Iterator[tuple[float, Resources, int]]:
            share = min(free.get(name, 0) / wanted for name, wanted in elastic.items())
            return ((-share / n, free, n) for n in range(1, self.need.room(free, fixed) + 1))

        roomy = (free for free in self.frees if self.need.room(free, fixed))
        best = list(islice(heapq.merge(*map(slots, roomy), key=lambda each: each[0]), pods))
        if len(best) < pods:
            return None
        most = {name: min(free.get(name, 0) // n for _, free, n in best) for name in elastic}
        for name in elastic.keys() & self.quota.keys():
            most[name] = min(most[name], self.quota[name] // pods)
        return {name: rounded_down(name, n) for name, n in most.items() if n < elastic[name]}

    def _has_room(self, requests: Resources, pods: int) -> bool:
        for free in self.frees:
            pods -= self.need.room(free, requests)
            if pods <= 0:
                return True
        return False


def smaller_sizes(trial: Trial) -> Iterator[Trial]:
    fresh = trial.afresh
    if fresh.need is None:
        return
    space = _Space(fresh, fresh.need)
    if not space.holds(fresh.need.requests, fresh.need.pods):
        yield from _less(trial, space)
        yield from _split(trial, space)
        yield from _fewer_gpus(trial, space)
    yield from _fewer_replicas(trial, space)


def _less(trial: Trial, space: _Space) -> Iterator[Trial]:
    need, after = space.need, space.most_elastic()
    if after and min(after.values()) > 0:
        before = {name: need.requests[name] for name in after}
        # Under a third is another job, unless no node could ever give what was asked.
        drastic = any(3 * after[name] < before[name] for name in after)
        burden = 7 if drastic and Cause.LARGER_THAN_ANY_NODE not in trial.causes else 2
        fact = AskForLess(_role_names(trial, need), before, after)
        yield trial.then(own(fact, lambda case: capped(case, need.names, after), burden))


def _split(trial: Trial, space: _Space) -> Iterator[Trial]:
    need, gpu, case = space.need, space.gpu, trial.case
    role = _countable(need) or (need.role if len(case.work.roles) == 1 else None)
    is_notebook = type_of(case.policy, case.work.top, case.work.pods) is WorkType.DEVELOPMENT
    if gpu is None or role is None or is_notebook:
        return
    gpus = need.requests[gpu]
    for each in _sizes_below(gpus):
        parts, rest = divmod(gpus, each)
        shares = {name: n // parts for name, n in need.requests.items() if name in _ELASTIC[:2]}
        others = {name: rounded_down(name, n) or need.requests[name] for name, n in shares.items()}
        if not rest and space.holds(need.requests | others | {gpu: each}, need.pods * parts):
            break
    else:
        return
    fact = SmallerReplicas(
        resource=gpu,
        replicas=need.pods * parts,
        each=each,
        replicas_before=need.pods,
        each_before=gpus,
        others=others,
    )
    count = role.needed + fact.replicas - need.pods

    def apply(case: Case) -> Case:
        return with_count(capped(case, need.names, others | {gpu: each}), role.name, count)

    yield trial.then(own(fact, apply, 3 if _countable(need) else 5))


def _fewer_gpus(trial: Trial, space: _Space) -> Iterator[Trial]:
    need, gpu = space.need, space.gpu
    if gpu is None or space.holds({gpu: need.requests[gpu]}, need.pods):
        return
    sizes = _sizes_below(need.requests[gpu])
    # Failing that, less CPU or memory can follow as a second step.
    fitting = (
        each
        for others in (need.requests, {})
        for each in sizes
        if space.holds(others | {gpu: each}, need.pods)
    )
    if after := next(fitting, None):
        fact = FewerGpus(_role_names(trial, need), gpu, need.requests[gpu], after)
        yield trial.then(own(fact, lambda case: capped(case, need.names, {gpu: after}), 4))


def _fewer_replicas(trial: Trial, space: _Space) -> Iterator[Trial]:
    need, role = space.need, _countable(space.need)
    if role is None or role.needed < 2:
        return
    charge = need.requests | {"pods": 1}
    allowed = (left // charge[name] for name, left in space.quota.items() if name in charge)
    cut = need.pods - min([need.pods - need.short, *allowed])
    if 0 < cut < role.needed:
        name = role.name if len(trial.case.work.roles) > 1 else None
        fact = FewerReplicas(name, role.needed, role.needed - cut)
        yield trial.then(own(fact, lambda case: with_count(case, role.name, fact.after), 4))


def _quota_left(trial: Trial, need: Need, gpu: str | None) -> Resources:
    """What the quotas that hold it back leave for these pods, after its other roles."""
    limits: list[tuple[str | None, int]] = [
        *(
            (q.resource.rpartition("requests.")[2], q.hard - q.used)
            for q in trial.facts(OverNamespaceQuota)
        ),
        *((gpu, q.quota - q.used) for q in trial.facts(OverPoolQuota)),
        *((gpu, q.quota - sum(h.gpus for h in q.holders)) for q in trial.facts(OverPersonalQuota)),
    ]
    line = trial.found.queue.line
    if line and line.remaining is not None and trial.causes & _QUEUE_QUOTAS:
        limits.append((line.resource, line.remaining))
    taken: Counter[str] = Counter()
    for role in trial.found.roles:
        if role.name not in need.names:
            charge = role.pod.shape.requests | {"pods": 1}
            taken.update({name: amount * role.needed for name, amount in charge.items()})
    left: Resources = {}
    for written, amount in limits:
        if name := (written or "").removeprefix("limits.").removeprefix("count/"):
            left[name] = min(left.get(name, amount), max(amount - taken[name], 0))
    return left


def _sizes_below(gpus: int) -> range:
    return range(min(gpus - 1, _MOST_GPU_SIZES), 0, -1)


def _countable(need: Need) -> Role | None:
    return next((role for role in need.crew if role.written and role.written.count_paths), None)


def _role_names(trial: Trial, need: Need) -> tuple[str, ...]:
    """None when the change is to every role."""
    return tuple(need.names) if len(need.crew) < len(trial.case.work.roles) else ()
