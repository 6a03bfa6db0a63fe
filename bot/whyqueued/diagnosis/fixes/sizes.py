"""The nearest size that fits both the nodes and the quota."""

from collections.abc import Iterator

from whyqueued.diagnosis.fixes.amounts import asked, capped, rounded_down
from whyqueued.diagnosis.fixes.own import own
from whyqueued.diagnosis.fixes.pending import PendingPods
from whyqueued.diagnosis.fixes.space import Space
from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.identity import type_of
from whyqueued.diagnosis.workloads.template_edits import counts_completions, with_count
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.controllers import WorkType
from whyqueued.model.findings import Fact
from whyqueued.model.quantities import Resources

_KEEP_REPLICAS_RUNNING = ("Deployment", "StatefulSet", "ReplicaSet", "DaemonSet")


class AskForLess(Fact, frozen=True):
    roles: tuple[str, ...]
    before: Resources
    after: Resources
    containers: tuple[str, ...]
    """Those that alone ask for more, in a pod that has several."""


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
    at_a_time: bool = False
    """The rest still run, later."""


def smaller_sizes(trial: Trial) -> Iterator[Trial]:
    fresh = trial.afresh
    if fresh.pending is None:
        return
    proposed = list(_within(trial, Space(fresh, fresh.pending)))
    yield from proposed
    if not proposed and fresh.never_starts:
        # Nothing is free, so the most that a smaller size can do is to let it wait its turn.
        idle = Space(fresh, fresh.pending, idle=True)
        if not idle.holds(idle.pending.requests, idle.pending.pods):
            yield from _within(trial, idle)


def _within(trial: Trial, space: Space) -> Iterator[Trial]:
    if not space.holds(space.pending.requests, space.pending.pods):
        yield from _less(trial, space)
        yield from _split(trial, space)
        yield from _fewer_gpus(trial, space)
    yield from _fewer_replicas(trial, space)


def _less(trial: Trial, space: Space) -> Iterator[Trial]:
    pending, after = space.pending, space.most_elastic()
    if not after or min(after.values()) <= 0:
        return
    before = {name: pending.requests[name] for name in after}
    kept = min(after[name] / before[name] for name in after)
    unavoidable = trial.never_starts
    # With less than half its memory, a program is more likely killed than slowed.
    if not unavoidable and after.get("memory", 1) * 2 < before.get("memory", 0):
        return
    # A small cut costs little and a deep one much, unless it can never have what it asked for.
    burden = 2 if kept >= 0.5 or unavoidable else 6 if kept >= 0.25 else 9
    containers = pending.pod_set.pod.shape.containers
    over = (c.name for c in containers if any(asked(c, name) > n for name, n in after.items()))
    culprits = tuple(over) if len(containers) > 1 else ()
    fact = AskForLess(_role_names(trial, pending), before, after, culprits)
    yield trial.then(own(fact, lambda case: capped(case, pending.names, after), burden))


def _split(trial: Trial, space: Space) -> Iterator[Trial]:
    pending, gpu, case = space.pending, space.gpu, trial.case
    pod_set = _countable(pending) or (pending.pod_set if len(case.workload.pod_sets) == 1 else None)
    if gpu is None or pod_set is None or not _can_be_split(case):
        return
    gpus = pending.requests[gpu]
    for each in _sizes_below(gpus):
        parts, rest = divmod(gpus, each)
        shares = {
            name: n // parts for name, n in pending.requests.items() if name in ("cpu", "memory")
        }
        others = {
            name: rounded_down(name, n) or pending.requests[name] for name, n in shares.items()
        }
        if not rest and space.holds(pending.requests | others | {gpu: each}, pending.pods * parts):
            break
    else:
        return
    fact = SmallerReplicas(
        resource=gpu,
        replicas=pending.pods * parts,
        each=each,
        replicas_before=pending.pods,
        each_before=gpus,
        others=others,
    )
    count = pod_set.needed + fact.replicas - pending.pods

    def apply(case: Case) -> Case:
        return with_count(capped(case, pending.names, others | {gpu: each}), pod_set.name, count)

    yield trial.then(own(fact, apply, 3))


def _can_be_split(case: Case) -> bool:
    """A server's replicas each load a whole model, and a Job that partly runs is no one program."""
    workload = case.workload
    if type_of(case.policy, workload.top, workload.pods) is not WorkType.TRAINING:
        return False
    takes_turns = any(each.placed for each in workload.pod_sets) and not case.needs_all_at_once
    return workload.ref.kind not in _KEEP_REPLICAS_RUNNING and not takes_turns


def _fewer_gpus(trial: Trial, space: Space) -> Iterator[Trial]:
    pending, gpu = space.pending, space.gpu
    if gpu is None or space.holds({gpu: pending.requests[gpu]}, pending.pods):
        return
    sizes = _sizes_below(pending.requests[gpu])
    # Failing that, less CPU or memory can follow as a second step.
    fitting = (
        each
        for others in (pending.requests, {})
        for each in sizes
        if space.holds(others | {gpu: each}, pending.pods)
    )
    if after := next(fitting, None):
        fact = FewerGpus(_role_names(trial, pending), gpu, pending.requests[gpu], after)
        yield trial.then(own(fact, lambda case: capped(case, pending.names, {gpu: after}), 4))


def _fewer_replicas(trial: Trial, space: Space) -> Iterator[Trial]:
    pending, pod_set = space.pending, _countable(space.pending)
    if pod_set is None or pod_set.needed < 2:
        return
    # Fewer at a time is fair for pods that take turns. Fewer in all would drop work.
    if trial.case.needs_all_at_once and pod_set.written and counts_completions(pod_set.written):
        return
    charge = pending.requests | {"pods": 1}
    allowed = (left // charge[name] for name, left in space.quota.items() if name in charge)
    cut = pending.pods - min([pending.pods - pending.short, *allowed])
    if 0 < cut < pod_set.needed:
        name = pod_set.name if len(trial.case.workload.pod_sets) > 1 else None
        at_a_time = trial.case.workload.ref.kind in ("Job", "CronJob")
        at_a_time = at_a_time and not trial.case.needs_all_at_once
        fact = FewerReplicas(name, pod_set.needed, pod_set.needed - cut, at_a_time)
        yield trial.then(own(fact, lambda case: with_count(case, pod_set.name, fact.after), 4))


def _sizes_below(gpus: int) -> list[int]:
    """Powers of two, largest first: models and batches are divided by those."""
    return [1 << power for power in reversed(range((gpus - 1).bit_length()))]


def _countable(pending: PendingPods) -> PodSet | None:
    return next(
        (
            pod_set
            for pod_set in pending.pod_sets
            if pod_set.written and pod_set.written.count_paths
        ),
        None,
    )


def _role_names(trial: Trial, pending: PendingPods) -> tuple[str, ...]:
    """None when the change is to every role."""
    return tuple(pending.names) if len(pending.pod_sets) < len(trial.case.workload.pod_sets) else ()
