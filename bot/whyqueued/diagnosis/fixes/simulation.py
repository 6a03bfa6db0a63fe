"""What a what-if may forget, and what deleting work gives back."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis import queues
from whyqueued.diagnosis.blockers import blockers
from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.stages.namespace_quota import released
from whyqueued.diagnosis.stages.refusals import RefusedEarlier
from whyqueued.diagnosis.stages.scheduling import SchedulerSilent
from whyqueued.diagnosis.work import Role, Work, unborn
from whyqueued.model.causes import Basis, Cause, Stage
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Finding
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot

_MET_AGAIN = (Cause.ADMISSION_CHECK_PENDING, Cause.CONCURRENCY_LIMIT, Cause.VOLUME_UNBOUND)


def simulating(case: Case, findings: Sequence[Finding]) -> Case:
    """The case before any change, carrying the blockers that no simulation would find again."""
    case = replace(case, simulated=True).waiving(Cause.STARTING)
    observed = [each for each in findings if each.basis is Basis.OBSERVED and not _is_moot(each)]
    recomputed = {each.cause for each in blockers(case).findings} if observed else set()
    carried = (each for each in observed if each.cause not in recomputed or _follows_it(each))
    return replace(case, carried=tuple(carried))


def resubmitted(case: Case) -> Case:
    """Deleted, and about to be submitted again as it is."""
    work = case.work
    roles = tuple(map(_unstarted, work.roles))
    family = (work.top,) if isinstance(work.top, Controller) else ()
    snapshot = case.snapshot
    # Where deleting would change nothing, keeping the snapshot keeps what it has worked out.
    if any(map(_holds_something, work.family)) or released(snapshot, work.pods):
        snapshot = without(snapshot, work.family)
    fresh = Work(top=work.top, family=family, roles=roles)
    return replace(case, snapshot=snapshot, work=fresh, draft=True)


def without(snapshot: Snapshot, records: Iterable[Record]) -> Snapshot:
    """Gives back their room on the nodes, their namespace's quota and their queue's."""
    ended = list(records)
    quotas = released(snapshot, (each for each in ended if isinstance(each, Pod)))
    return queues.release(snapshot.apply(quotas, ended), ended)


def _is_moot(observed: Finding) -> bool:
    """It is over, or it is a silent default scheduler, which simulations assume to run."""
    fact = observed.fact
    return isinstance(fact, RefusedEarlier) or fact == SchedulerSilent(DEFAULT_SCHEDULER)


def _follows_it(observed: Finding) -> bool:
    """A new copy of the work would meet it too."""
    on_its_node = observed.stage in (Stage.STARTUP, Stage.EXITED)
    return observed.cause in _MET_AGAIN or (
        on_its_node and observed.cause is not Cause.NODE_UNREACHABLE
    )


def _unstarted(role: Role) -> Role:
    count = (role.written and role.written.count) or role.wanted or 1
    return Role(name=role.name, pod=unborn(role.pod), missing=count, written=role.written)


def _holds_something(record: Record) -> bool:
    if isinstance(record, Pod):
        return not record.finished and bool(record.node or record.nominated_node)
    return not isinstance(record, Controller)
