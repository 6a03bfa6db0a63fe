"""Pods that a scheduler places together or not at all."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.entries import pods_below
from whyqueued.diagnosis.queues.facts import by_likeness
from whyqueued.diagnosis.scheduler.placement import pack
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import PodSet, Workload
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Fact, finding
from whyqueued.model.pods import Pod, PodShape
from whyqueued.model.quantities import Resources
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot

GroupOf = Callable[[Pod], str | None]


class GroupMissing(Fact, frozen=True):
    system: str
    group: str
    existing: tuple[str, ...]


class MembersMissing(Fact, frozen=True):
    group: str
    minimum: int
    members: int


class PeersDoNotFit(Fact, frozen=True):
    group: str
    minimum: int
    fitting: int


class GroupRuleNotModelled(Fact, frozen=True):
    system: str
    rule: str


class GangRequests(NamedTuple):
    at_once: Resources
    """To reach the group's minimum, or past it to place one more pod."""
    in_all: Resources
    at_minimum: bool


def group_name(workload: Workload, group_of: GroupOf) -> str | None:
    """The group of a pod that waits, if it has several."""
    pod_sets = sorted(
        workload.pod_sets, key=lambda pod_set: (not pod_set.waiting, not pod_set.needed)
    )
    return next(filter(None, (group_of(pod_set.pod) for pod_set in pod_sets)), None)


def members_in(snapshot: Snapshot, namespace: str, group_of: GroupOf) -> Mapping[str, list[Pod]]:
    """By group name. Pods that succeeded still count towards a minimum."""
    groups = _groups_by_namespace(snapshot, group_of)
    if namespace not in groups:
        members: dict[str, list[Pod]] = {}
        for pod in snapshot.all(Pod, namespace):
            if (name := group_of(pod)) and pod.phase != "Failed":
                members.setdefault(name, []).append(pod)
        groups[namespace] = members
    return groups[namespace]


@cached_on_snapshot
def _groups_by_namespace(snapshot: Snapshot, group_of: GroupOf) -> dict[str, dict[str, list[Pod]]]:
    return {}


def peer_roles(case: Case, members: Sequence[Pod]) -> list[PodSet]:
    """The group's pods that belong to other workloads, by shape."""
    workload, snapshot = case.workload, case.snapshot
    # A draft that stands for work submitted again replaces the pods of the first attempt.
    earlier = (
        pods_below(snapshot, filter(None, [snapshot.resolve(workload.ref)])) if case.draft else []
    )
    own = {pod.name for pod in (*workload.pods, *earlier)}
    alike: dict[ByIdentity[PodShape], list[Pod]] = {}
    for pod in sorted(members, key=lambda pod: pod.name):
        if pod.name not in own and pod.deleted is None and not pod.finished:
            alike.setdefault(ByIdentity(pod.shape), []).append(pod)
    return [
        PodSet(
            name=pods[0].name,
            pod=next((pod for pod in pods if pod.unplaced), pods[0]),
            placed=tuple(pod for pod in pods if pod.node),
            waiting=tuple(pod for pod in pods if pod.unplaced),
        )
        for pods in alike.values()
    ]


def least(pod_sets: Sequence[PodSet], pods: int) -> Resources:
    """For each resource, the least that so many of the pods still needed can ask for."""
    needs = {"pods": min(pods, sum(pod_set.needed for pod_set in pod_sets))}
    for resource in {name for pod_set in pod_sets for name in pod_set.pod.shape.requests}:
        left = pods
        for each, count in sorted(
            (r.pod.shape.requests.get(resource, 0), r.needed) for r in pod_sets
        ):
            needs[resource] = needs.get(resource, 0) + each * min(count, left)
            left -= min(count, left)
    return {name: amount for name, amount in needs.items() if amount > 0}


def needs_of(case: Case, minimum: int, members: Sequence[Pod]) -> GangRequests:
    pod_sets = [*case.workload.pod_sets, *peer_roles(case, members)]
    started = sum(pod.phase == "Succeeded" for pod in members) + sum(
        len(r.placed) for r in pod_sets
    )
    everything = least(pod_sets, sum(pod_set.needed for pod_set in pod_sets))
    return GangRequests(least(pod_sets, max(minimum - started, 1)), everything, started >= minimum)


def assess_gang(case: Case, group: str, minimum: int, members: Sequence[Pod]) -> Assessment:
    workload = case.workload
    peers = peer_roles(case, members)
    pod_sets = [*workload.pod_sets, *peers]
    done = sum(pod.phase == "Succeeded" for pod in members)
    started = done + sum(len(pod_set.placed) for pod_set in pod_sets)
    if minimum < 2 or started >= minimum or not workload.needed:
        return Assessment()
    if (most := done + sum(pod_set.wanted for pod_set in pod_sets)) < minimum:
        if case.draft and isinstance(workload.top, Pod) and not members:
            return Assessment()
        # More bare pods may be on their way; a controller makes no more than it is asked for.
        never = not peers and not isinstance(workload.top, Pod)
        fact = MembersMissing(group, minimum, most)
        short = finding(Cause.GANG_INCOMPLETE, fact, verdict=Verdict.CHANGE_JOB, never=never)
        return Assessment(findings=(short,))
    if not peers:
        return Assessment(gang_minimum=minimum - done)
    fitting = started + pack(case.snapshot, pod_sets).placed
    if fitting >= minimum or not case.snapshot.nodes:
        return Assessment()
    unplaced = finding(Cause.GANG_INCOMPLETE, PeersDoNotFit(group, minimum, fitting))
    return Assessment(findings=(unplaced,))


def absent_group(system: str, group: str, existing: Iterable[Record]) -> Assessment:
    """`existing` are the namespace's groups; only one written by hand can have been meant."""
    fact = GroupMissing(
        system, group, by_likeness(group, (g.name for g in existing if not g.owners))
    )
    absent = finding(Cause.NOT_PICKED_UP, fact, verdict=Verdict.CHANGE_JOB)
    return Assessment(findings=(absent,))
