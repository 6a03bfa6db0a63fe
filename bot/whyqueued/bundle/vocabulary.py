"""Which of another tenant's words a bundle may keep: only those that tell nothing about them."""

from collections.abc import Iterable, Iterator

from whyqueued.bundle.walk import parts_of
from whyqueued.kube.kinds import KINDS
from whyqueued.model.pods import AffinityTerm, Pod
from whyqueued.model.records import Record
from whyqueued.model.selectors import Requirement

_FIXED_WORDS = """
    DaemonSet ReplicationController Active Pending Running Succeeded Failed Unknown Completed
    Inqueue True False In NotIn Exists DoesNotExist Gt Lt Equal NoSchedule NoExecute
    PreferNoSchedule TCP UDP SCTP 0.0.0.0 main default true false default-scheduler volcano
    cpu memory pods ephemeral-storage ephemeral statefulset ReadWriteOnce ReadWriteOncePod
    ReadWriteMany ReadOnlyMany PodScheduled Unschedulable SchedulingGated DisruptionTarget
    PreemptionByScheduler CrashLoopBackOff ImagePullBackOff ErrImagePull Ready
    QuotaReserved Admitted Finished Evicted Preempted Requeued PodsReady PodsReadyTimeout
    AdmissionCheck Deactivated Retry Rejected kai-scheduler yunikorn gpu-fraction gpu-memory
    yunikorn.apache.org/queue volcano.sh/queue-name kai.scheduler/queue
    kubernetes.io/metadata.name metadata.name pod-template-hash spark-role driver executor
    kueue.x-k8s.io/queue-name kueue.x-k8s.io/priority-class kueue.x-k8s.io/pod-group-name
    kueue.x-k8s.io/admission kueue.x-k8s.io/topology kueue.x-k8s.io/workload
    scheduling.k8s.io/group-name scheduling.volcano.sh/queue-name pod-group-name
    scheduling.x-k8s.io/pod-group leaderworkerset.sigs.k8s.io/group-index
    skypilot-cluster-name ray-node-type head
    cluster-autoscaler.kubernetes.io/safe-to-evict karpenter.sh/do-not-disrupt
"""


def public_words(shared: Iterable[Record]) -> set[str]:
    """Kubernetes' own words, and those of nodes, queues and the like, which all may see."""
    kinds = (word for kind in KINDS for word in (kind.kind, kind.group))
    used = (part for part in parts_of(shared) if isinstance(part, str))
    return {"", *_FIXED_WORDS.split(), *kinds, *used}


def linking_labels(own: Iterable[Record], foreign: Iterable[Record]) -> set[tuple[str, str | None]]:
    """Labels by which pods attract or repel across namespaces; `None` stands for the key itself."""
    own = list(own)
    links = set(_pairs(_crossing(own)))
    carried = {label for pod in own if isinstance(pod, Pod) for label in pod.labels.items()}
    carried |= {
        label
        for record in own
        for pod_set in getattr(record, "pod_sets", ())
        for label in getattr(pod_set, "labels", {}).items()
    }
    known = carried | {(key, None) for key, _ in carried}
    repelling = (each.shape.anti_affinity for each in foreign if isinstance(each, Pod))
    return links | (set(_pairs(_crossing(repelling))) & known)


def _crossing(values: Iterable[object]) -> Iterator[Requirement]:
    for term in parts_of(values):
        if isinstance(term, AffinityTerm) and (term.namespaces or term.namespace_selector):
            for selector in (term.selector, term.namespace_selector):
                yield from selector.requirements if selector else ()


def _pairs(requirements: Iterable[Requirement]) -> Iterator[tuple[str, str | None]]:
    for each in requirements:
        yield from ((each.key, value) for value in (None, *each.values))
