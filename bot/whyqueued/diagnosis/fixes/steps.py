"""A fix's remedies as the steps that a report shows."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.allowed_amounts import SetAmounts
from whyqueued.diagnosis.fixes.permissions import RaiseGpuQuota, RaiseNamespaceQuota
from whyqueued.diagnosis.fixes.repairs import RepairNodes
from whyqueued.diagnosis.fixes.sizes import AskForLess, FewerGpus, FewerReplicas, SmallerReplicas
from whyqueued.diagnosis.workloads.case import Remedy
from whyqueued.model.findings import Fact
from whyqueued.model.records import Ref
from whyqueued.model.report import Step


def steps_of(plan: Sequence[Remedy], workload: Ref) -> tuple[Step, ...]:
    steps: list[Step] = []
    for step in (_step(each, workload) for each in plan):
        for index, earlier in enumerate(steps):
            if both := merged(earlier.fact, step.fact):
                steps[index] = replace(
                    earlier,
                    fact=both,
                    targets=tuple(dict.fromkeys(earlier.targets + step.targets)),
                    commands=tuple(dict.fromkeys(earlier.commands + step.commands)),
                )
                break
        else:
            steps.append(step)
    return tuple(steps)


def builds_on(one: Fact, other: Fact) -> bool:
    """One starts from the numbers that the other left, so alone it would hide part of a change."""
    kinds = {type(one), type(other)}
    sizes = {AskForLess, FewerGpus, FewerReplicas, SmallerReplicas}
    return len(kinds) == 1 or (SmallerReplicas in kinds and kinds <= sizes)


def merged(first: Fact, second: Fact) -> Fact | None:
    """Two changes of one kind to one thing, as one."""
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
    return _merged_for_admin(first, second)


def _merged_for_admin(first: Fact, second: Fact) -> Fact | None:
    match first:
        case RaiseNamespaceQuota(quota) if isinstance(second, RaiseNamespaceQuota):
            before, after = second.before | first.before, first.after | second.after
            return RaiseNamespaceQuota(quota, before, after) if quota == second.quota else None
        case RaiseGpuQuota(pool, owner) if isinstance(second, RaiseGpuQuota):
            same = (pool, owner) == (second.pool, second.owner)
            return replace(first, after=second.after) if same else None
        case RepairNodes(nodes, states) if isinstance(second, RepairNodes):
            both = tuple(dict.fromkeys(nodes + second.nodes))
            return RepairNodes(both, tuple(sorted({*states, *second.states})))
    return None


def _step(remedy: Remedy, workload: Ref) -> Step:
    return Step(
        fact=remedy.fact,
        who=remedy.who,
        kind=remedy.kind,
        targets=remedy.targets or ((workload,) if remedy.kind == "edit" else ()),
        commands=remedy.commands,
    )
