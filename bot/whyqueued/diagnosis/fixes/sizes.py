"""The nearest size that fits both the nodes and the quota."""

from collections.abc import Iterator

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.allowed_amounts import SetAmounts
from whyqueued.diagnosis.fixes.amounts import asked, capped, rounded_down
from whyqueued.diagnosis.fixes.own import own
from whyqueued.diagnosis.fixes.space import Space
from whyqueued.diagnosis.fixes.trial import Need, Trial
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.identity import type_of
from whyqueued.diagnosis.workloads.template_edits import with_count
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Cause
from whyqueued.model.controllers import WorkType
from whyqueued.model.findings import Fact
from whyqueued.model.quantities import Resources

_MOST_GPU_SIZES = 64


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


def smaller_sizes(trial: Trial) -> Iterator[Trial]:
    fresh = trial.afresh
    if fresh.need is None:
        return
    space = Space(fresh, fresh.need)
    if not space.holds(fresh.need.requests, fresh.need.pods):
        yield from _less(trial, space)
        yield from _split(trial, space)
        yield from _fewer_gpus(trial, space)
    yield from _fewer_replicas(trial, space)


def merged(first: Fact, second: Fact) -> Fact | None:
    """Two changes of one kind, as one."""
    match first:
        case AskForLess() if isinstance(second, AskForLess) and first.roles == second.roles:
            before, after = second.before | first.before, first.after | second.after
            return replace(first, before=before, after=after)
        case FewerGpus() if isinstance(second, FewerGpus) and first.roles == second.roles:
            return replace(first, after=second.after)
        case FewerReplicas() if isinstance(second, FewerReplicas) and first.role == second.role:
            return replace(first, after=second.after)
        case SetAmounts() if isinstance(second, SetAmounts) and first.container == second.container:
            requests, limits = first.requests | second.requests, first.limits | second.limits
            return SetAmounts(first.container, requests, limits, first.guessed or second.guessed)
    return None


def _less(trial: Trial, space: Space) -> Iterator[Trial]:
    need, after = space.need, space.most_elastic()
    if not after or min(after.values()) <= 0:
        return
    before = {name: need.requests[name] for name in after}
    kept = min(after[name] / before[name] for name in after)
    # A small cut costs little and a deep one much, unless no node could ever give what was asked.
    burden = (
        2 if kept >= 0.5 or Cause.LARGER_THAN_ANY_NODE in trial.causes else 4 if kept >= 0.25 else 7
    )
    containers = need.pod_set.pod.shape.containers
    over = (c.name for c in containers if any(asked(c, name) > n for name, n in after.items()))
    culprits = tuple(over) if len(containers) > 1 else ()
    fact = AskForLess(_role_names(trial, need), before, after, culprits)
    yield trial.then(own(fact, lambda case: capped(case, need.names, after), burden))


def _split(trial: Trial, space: Space) -> Iterator[Trial]:
    need, gpu, case = space.need, space.gpu, trial.case
    pod_set = _countable(need) or (need.pod_set if len(case.workload.pod_sets) == 1 else None)
    is_notebook = (
        type_of(case.policy, case.workload.top, case.workload.pods) is WorkType.DEVELOPMENT
    )
    if gpu is None or pod_set is None or is_notebook:
        return
    gpus = need.requests[gpu]
    for each in _sizes_below(gpus):
        parts, rest = divmod(gpus, each)
        shares = {
            name: n // parts for name, n in need.requests.items() if name in ("cpu", "memory")
        }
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
    count = pod_set.needed + fact.replicas - need.pods

    def apply(case: Case) -> Case:
        return with_count(capped(case, need.names, others | {gpu: each}), pod_set.name, count)

    yield trial.then(own(fact, apply, 3))


def _fewer_gpus(trial: Trial, space: Space) -> Iterator[Trial]:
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


def _fewer_replicas(trial: Trial, space: Space) -> Iterator[Trial]:
    need, pod_set = space.need, _countable(space.need)
    if pod_set is None or pod_set.needed < 2:
        return
    charge = need.requests | {"pods": 1}
    allowed = (left // charge[name] for name, left in space.quota.items() if name in charge)
    cut = need.pods - min([need.pods - need.short, *allowed])
    if 0 < cut < pod_set.needed:
        name = pod_set.name if len(trial.case.workload.pod_sets) > 1 else None
        fact = FewerReplicas(name, pod_set.needed, pod_set.needed - cut)
        yield trial.then(own(fact, lambda case: with_count(case, pod_set.name, fact.after), 4))


def _sizes_below(gpus: int) -> range:
    return range(min(gpus - 1, _MOST_GPU_SIZES), 0, -1)


def _countable(need: Need) -> PodSet | None:
    return next(
        (pod_set for pod_set in need.pod_sets if pod_set.written and pod_set.written.count_paths),
        None,
    )


def _role_names(trial: Trial, need: Need) -> tuple[str, ...]:
    """None when the change is to every role."""
    return tuple(need.names) if len(need.pod_sets) < len(trial.case.workload.pod_sets) else ()
