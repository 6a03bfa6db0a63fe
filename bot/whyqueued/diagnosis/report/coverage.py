"""What a diagnosis looked at, and what it needed and could not read."""

from collections.abc import Iterator, Sequence

from whyqueued.diagnosis.scheduler.fit import Fit
from whyqueued.diagnosis.stages.blockers import Blockers
from whyqueued.diagnosis.stages.creation import references
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.admission import LimitRange, ResourceQuota
from whyqueued.model.causes import Cause, Stage, Trait
from whyqueued.model.findings import Finding
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod
from whyqueued.model.records import Event, Record, Unread

_NOT_IN_DUMP = "the dump has none, and cannot say whether they were left out"
_OBJECTS_NAMED = 20


def unread(
    case: Case, found: Blockers, findings: Sequence[Finding], fit: Fit | None
) -> tuple[Unread, ...]:
    snapshot = case.snapshot
    kinds = [each for each in snapshot.unread if each.ref is None]
    objects = [
        each
        for each in snapshot.unread
        if each.ref
        and (each.ref.namespace in ("", case.workload.namespace) or each.kind == Pod.KIND)
    ]
    if snapshot.is_dump:
        reported = {each.kind for each in kinds}
        absent = (c.KIND for c in _needed(case, found, findings, fit) if not snapshot.knows(c))
        kinds += (Unread(k, _NOT_IN_DUMP) for k in dict.fromkeys(absent) if k not in reported)
        top = case.workload.top
        if not case.draft and top.uid and snapshot.resolve(top.ref) is None:
            kinds.append(Unread(top.ref.kind, "the dump has its pods, but not the object itself"))
    return (*kinds, *objects[:_OBJECTS_NAMED])


def checked(case: Case, found: Blockers, fit: Fit | None) -> tuple[str, ...]:
    workload, line = case.workload, found.queue.line
    topics = ["whether it is suspended or held"]
    if line:
        topics.append(f"its place and quota in {line.system}")
    if case.policy.pools:
        topics.append("the pool's users, quotas, types and orders")
    if any(pod_set.missing for pod_set in workload.pod_sets):
        topics.append("namespace quotas, limits and refusals to create its pods")
    if fit:
        topics += (f"{constraint} on every node" for constraint in fit.checks)
    if any(pod_set.placed for pod_set in workload.pod_sets):
        topics.append("images, mounts, start-up and exits of its pods")
    return tuple(topics)


def _needed(
    case: Case, found: Blockers, findings: Sequence[Finding], fit: Fit | None
) -> Iterator[type[Record]]:
    workload, causes = case.workload, {each.cause for each in findings}
    yield Node
    yield from found.queue.consulted
    if findings[0].stage is Stage.EXITED:
        yield Pod
    if workload.needed:
        if findings[0].stage is Stage.SCHEDULING or causes & {Cause.UNKNOWN, Cause.NONE}:
            yield Pod
        yield from (
            cls for check in (fit.checks.values() if fit else ()) for cls in check.consulted
        )
    for pod_set in workload.pod_sets:
        if pod_set.missing:
            yield from (cls for cls, _, _ in references(pod_set.pod.shape, workload.namespace))
    if Cause.NAMESPACE_QUOTA_EXCEEDED in causes or findings[0].cause is Cause.UNKNOWN:
        yield ResourceQuota
    if Cause.REQUESTS_NOT_ALLOWED in causes and not case.snapshot.knows(ResourceQuota):
        yield LimitRange
    if not case.draft and (findings[0].stage is Stage.STARTUP or causes & Trait.NO_EVENTS.causes):
        yield Event
