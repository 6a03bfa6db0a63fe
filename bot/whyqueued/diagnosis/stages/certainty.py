"""Takes back a verdict that rests on silence too early, or on what could not be seen."""

from msgspec.structs import replace

from whyqueued.diagnosis.stages.startup import Starting
from whyqueued.diagnosis.stages.waiting import is_young
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.causes import Trait, Verdict
from whyqueued.model.findings import Finding
from whyqueued.model.nodes import Node
from whyqueued.model.snapshot import Snapshot


def with_evidence(case: Case, found: Finding) -> Finding:
    if _too_early(case, found) or _may_hide_worse(case, found):
        return replace(found, verdict=Verdict.UNKNOWN)
    return found


def is_partial_view(snapshot: Snapshot) -> bool:
    """Nodes or other tenants' pods could not be read, as with rights in one namespace."""
    return not snapshot.is_dump and not (snapshot.knows(Node) and snapshot.sees_all_pods)


def _too_early(case: Case, found: Finding) -> bool:
    awaits_controller = found.cause.has(Trait.AWAITS_CONTROLLER) and not found.never
    return awaits_controller and not case.draft and is_young(case.workload, case.snapshot.now)


def _may_hide_worse(case: Case, found: Finding) -> bool:
    """Behind a full queue there may be a pod that fits no node, and behind silence a dead node."""
    silent = isinstance(found.fact, Starting) and not found.fact.doing
    may_be_dead = silent and not is_young(case.workload, case.snapshot.now)
    passes = found.verdict is Verdict.WAIT and (found.stage.before_node or may_be_dead)
    return passes and is_partial_view(case.snapshot)
