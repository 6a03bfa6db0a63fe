"""Answers "but those other nodes are idle", and "but the machine has that much"."""

from collections.abc import Iterator, Sequence

from whyqueued.diagnosis.scheduler.filters.resources import NodeTooSmall, NotEnoughFree
from whyqueued.diagnosis.scheduler.nearness import nearness
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holders_of
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Fact, Finding, Holder, Rejection
from whyqueued.model.pods import is_daemon
from whyqueued.model.records import Ref

_MOST_KINDS = 3
_NODES_NAMED = 3
_NODES_READ = 200


class NextNearest(Fact, frozen=True):
    """Nodes that one thing rules out, which is not among the findings."""

    nodes: tuple[str, ...]
    more: bool
    why: Rejection
    holders: tuple[Holder, ...]


class KeptByDaemons(Fact, frozen=True):
    node: str
    resource: str
    amount: int
    daemons: tuple[Ref, ...]


def next_nearest(case: Case, pod_set: PodSet, findings: Sequence[Finding]) -> list[NextNearest]:
    near = nearness(pod_set.pod, case.snapshot)
    told = {each.cause for each in findings} | {Cause.UNKNOWN}
    if Cause.FRAGMENTED in told:
        told.add(Cause.CAPACITY_FULL)
    if Cause.NODE_SELECTOR_MISMATCH not in told:
        # That nodes without GPUs have none is news only to a job that selects them.
        told.add(Cause.RESOURCE_NOT_ADVERTISED)
    found: list[NextNearest] = []
    for group in near.plausible():
        if len(group.causes) == 1 and group.causes[0] not in told:
            read = group.nodes[:_NODES_READ]
            why = near.fit.reasons(read[0])[0]
            alike = tuple(name for name in read if why in near.fit.reasons(name))
            more = len(group.nodes) > len(read)
            found.append(NextNearest(alike, more, why, _holders(case, alike, why)))
    return found[:_MOST_KINDS]


def _holders(case: Case, nodes: Sequence[str], why: Rejection) -> tuple[Holder, ...]:
    if not isinstance(why, NotEnoughFree):
        return ()
    pods = (pod for name in nodes[:_NODES_NAMED] for pod in case.snapshot.nodes[name].pods)
    holding = (pod for pod in pods if pod.held.get(why.resource))
    return tuple(holders_of(case.snapshot, case.policy, holding, why.resource))


def kept_by_daemons(case: Case, findings: Sequence[Finding]) -> Iterator[KeptByDaemons]:
    for each in findings:
        if isinstance(small := each.fact, NodeTooSmall) and small.wanted <= small.capacity:
            state = case.snapshot.nodes[each.nodes[0]]
            pods = [pod for pod in state.pods if is_daemon(pod) and pod.held.get(small.resource)]
            pods.sort(key=lambda pod: -pod.held[small.resource])
            if pods:
                amount = sum(pod.held[small.resource] for pod in pods)
                daemons = tuple(by_top_owner(case.snapshot, pods))
                yield KeptByDaemons(state.node.name, small.resource, amount, daemons)
