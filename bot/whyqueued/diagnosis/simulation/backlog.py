"""The work that waits in a cluster, as the scheduler and the controllers see it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.queues.system import PodSetAdmission
from whyqueued.diagnosis.quota.resource_quota import allows
from whyqueued.diagnosis.scheduler.placement import size_of
from whyqueued.diagnosis.stages.waiting import waiting_work
from whyqueued.diagnosis.workloads.workload import PodSet, Workload, workload_of
from whyqueued.model.admission import ResourceQuota
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.kueue import GATES
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.records import OwnerRef, Ref
from whyqueued.model.snapshot import Snapshot

HOSTNAME = "kubernetes.io/hostname"


def oldest_first(snapshot: Snapshot) -> Sequence[Pod]:
    """The pods that a scheduler is trying to place, by priority and then by age."""
    return snapshot.digest("pods", "unplaced", _by_age)


def largest_first(snapshot: Snapshot) -> Sequence[Pod]:
    """The same pods in the order that leaves least for one more of their priority."""
    return snapshot.digest("pods", "unplaced", _by_size)


@cached_on_snapshot
def refused_by_quota(
    snapshot: Snapshot, namespace: str, policy: ByIdentity[Policy]
) -> Mapping[Ref, Sequence[Pod]]:
    """By workload, the pods that its controller keeps trying to make against a ResourceQuota."""
    if not snapshot.keys(ResourceQuota, namespace):
        return {}
    refused = {}
    tops = sorted(waiting_work(snapshot, [namespace]), key=lambda top: top.created or 0.0)
    for workload in (workload_of(snapshot, top, policy=policy.value) for top in tops):
        pod_sets = [each for each in workload.pod_sets if each.missing]
        held = any(each.suspended or each.hold for each in workload.controllers)
        if not held and not all(allows(snapshot, each.pod) for each in pod_sets):
            made = (new_pods(snapshot, workload, each) for each in pod_sets)
            refused[workload.ref] = list(chain.from_iterable(made))
    return refused


def new_pods(snapshot: Snapshot, workload: Workload, pod_set: PodSet) -> Iterator[Pod]:
    """The role's missing pods. No real pod has a tilde in its name."""
    top = workload.top
    owners = (OwnerRef(top.ref.kind, top.name, top.ref.group, top.uid),)
    stem = f"{top.name}~{top.ref.kind}~{pod_set.name}"
    names = (f"{stem}~{index}" for index in range(1 << 30))
    unused = (name for name in names if not snapshot.get(Pod, name, top.namespace))
    for name in islice(unused, pod_set.missing):
        yield replace(pod_set.pod, name=name, uid="", owners=owners, created=snapshot.now)


def as_admitted(pod_set: PodSet, granted: PodSetAdmission) -> list[PodSet]:
    """The pods that a queue lets in, with what it adds; split up where it chooses their nodes."""
    count = pod_set.needed if granted.count is None else min(granted.count, pod_set.needed)
    # Those without a gate were let in earlier, one by one.
    waiting = sorted(pod_set.waiting, key=lambda pod: not pod.shape.gates)[:count]
    hosts = [*granted.hosts.items(), *repeat(("", count), sum(granted.hosts.values()) < count)]
    parts = []
    for host, most in hosts:
        share = min(most, count)
        here, waiting, count = waiting[:share], waiting[share:], count - share
        parts.append(
            replace(
                pod_set,
                pod=_released(pod_set.pod, granted, host),
                waiting=tuple(_released(pod, granted, host) for pod in here),
                missing=share - len(here),
            )
        )
    return [each for each in parts if each.needed]


def _released(pod: Pod, granted: PodSetAdmission, host: str) -> Pod:
    shape, added = pod.shape, granted.additions
    shape = replace(
        shape,
        # An evicted job's template still has the labels of the flavor that it had.
        node_selector=shape.node_selector
        | added.node_selector
        | ({HOSTNAME: host} if host else {}),
        tolerations=shape.tolerations + added.tolerations,
        gates=tuple(each for each in shape.gates if each not in GATES),
    )
    return replace(pod, shape=shape)


def _by_age(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(
        filter(_is_tried, pods),
        key=lambda pod: (-pod.shape.priority, pod.created or 0.0, pod.namespace, pod.name),
    )


def _by_size(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(_by_age(pods), key=lambda pod: (pod.shape.priority, size_of(pod)), reverse=True)


def _is_tried(pod: Pod) -> bool:
    """It has no gate, and there is no reason to think that its scheduler is absent."""
    shape = pod.shape
    seen = shape.scheduler == DEFAULT_SCHEDULER or pod.conditions or "~" in pod.name
    return bool(seen) and not shape.gates
