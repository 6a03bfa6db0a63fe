"""What admission plugins and webhooks add to a pod that its template does not have.

Nothing in the API lists them. The setting decides, then the pods that exist, then the platform.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.workloads.defaults import as_created
from whyqueued.model.caches import ByIdentity, cached_on_nodes, cached_on_snapshot
from whyqueued.model.controllers import Controller
from whyqueued.model.kueue import ResourceFlavor, Topology
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod, PodShape, is_daemon
from whyqueued.model.quantities import count_gpus, is_extended
from whyqueued.model.records import Labels
from whyqueued.model.selectors import Taint, Toleration
from whyqueued.model.snapshot import Snapshot

# These never change their template under their pods.
_COMPARABLE = (("Job", "batch"), ("ReplicaSet", "apps"))
_MOST_SAMPLES = 5
_MOST_LOOKED_AT = 40
_PLATFORM_LABELS = {
    "cloud.google.com/gke-": "GKE",
    "eks.amazonaws.com/": "EKS",
    "alpha.eksctl.io/": "EKS",
    "karpenter.k8s.aws/": "EKS",
    "kubernetes.azure.com/": "AKS",
}
_GKE_GPU_TAINT = Taint("nvidia.com/gpu", "present")
# GKE taints the nodes that carry these labels, and lets in the pods that select them.
_GKE_SELECTORS = ("cloud.google.com/compute-class", "kubernetes.io/arch")

Certainty = Literal["shown", "likely", "open"]


class AddedToleration(Toleration, frozen=True):
    """The pod will have it, and its template does not."""


class _Sample(NamedTuple):
    pod: Pod
    template: PodShape | None
    """With the API server's defaults; `None` for a pod whose template is not known."""

    def gained(self, toleration: Toleration) -> bool:
        return self.template is not None and toleration not in self.template.tolerations


def as_admitted(template: PodShape, namespace: str, snapshot: Snapshot, policy: Policy) -> PodShape:
    """The pod that this template would become. Like templates give the same object."""
    return _as_admitted(snapshot, ByIdentity(template), namespace, ByIdentity(policy))


@cached_on_snapshot
def _as_admitted(
    snapshot: Snapshot, template: ByIdentity[PodShape], namespace: str, rules: ByIdentity[Policy]
) -> PodShape:
    shape, policy = as_created(template.value, namespace, snapshot), rules.value
    learnt = _learnt(snapshot, namespace, bool(count_gpus(shape.requests)))
    added = [
        *(each.toleration for each in policy.admission.tolerations if each.covers(namespace)),
        *(_for_resource(name) for name in shape.requests if _tolerates(name, snapshot, policy)),
        *learnt.tolerations,
        *_by_gke(shape, snapshot),
    ]
    new = [each for each in dict.fromkeys(added) if each not in shape.tolerations]
    if not (new or learnt.node_selector or learnt.scheduler):
        return shape
    named = shape.scheduler != DEFAULT_SCHEDULER
    return replace(
        shape,
        tolerations=shape.tolerations
        + tuple(AddedToleration(t.key, t.operator, t.value, t.effect) for t in new),
        node_selector=learnt.node_selector | shape.node_selector,
        scheduler=shape.scheduler if named else learnt.scheduler or shape.scheduler,
    )


def without_added(shape: PodShape) -> PodShape:
    """For a queue, which judges the template before any pod is made."""
    own = tuple(each for each in shape.tolerations if not isinstance(each, AddedToleration))
    return shape if len(own) == len(shape.tolerations) else replace(shape, tolerations=own)


def will_lack(taint: Taint, pod: Pod, snapshot: Snapshot, policy: Policy) -> Certainty:
    """How sure it is that a pod made from a template gets no toleration for this taint."""
    if taint.key in pod.shape.requests and taint.tolerated_by([_for_resource(taint.key)]):
        return "open" if _adds_for_resources(snapshot, policy) is None else "shown"
    gpus = bool(count_gpus(pod.shape.requests))
    samples = _samples(snapshot, pod.namespace, gpus) or _samples_elsewhere(snapshot, gpus)
    if not samples:
        return "shown" if _samples_elsewhere(snapshot, not gpus) else "likely"
    given = (
        any(t.tolerates(taint) and each.gained(t) for t in each.pod.shape.tolerations)
        for each in samples
    )
    return "open" if all(given) else "shown"


class _Learnt(NamedTuple):
    tolerations: tuple[Toleration, ...]
    node_selector: Labels
    scheduler: str


@cached_on_snapshot
def _learnt(snapshot: Snapshot, namespace: str, gpus: bool) -> _Learnt:
    """What every like pod of the namespace has, and at least one did not get from its template."""
    samples = _samples(snapshot, namespace, gpus) or _samples(snapshot, namespace, False)
    compared = [(each.pod.shape, each.template) for each in samples if each.template]
    if not compared:
        return _Learnt((), {}, "")
    shapes, first = [each.pod.shape for each in samples], compared[0][0]
    flavors = list(snapshot.all(ResourceFlavor))
    tolerations = tuple(
        each
        for each in first.tolerations
        if not each.key.startswith("node.kubernetes.io/") and each.key not in first.requests
        if not any(each in flavor.tolerations for flavor in flavors)
        if all(each in shape.tolerations for shape in shapes)
        if any(sample.gained(each) for sample in samples)
    )
    # Under a Topology, Kueue writes each pod's own rack or host into its selector.
    levels = {level for each in snapshot.all(Topology) for level in each.levels}
    # These can rule nodes out, so one job's pods are not proof enough.
    selector = {
        key: value
        for key, value in first.node_selector.items()
        if key not in levels and key != "kubernetes.io/hostname"
        if not any(key in flavor.node_labels for flavor in flavors)
        if all(shape.node_selector.get(key) == value for shape in shapes)
        if sum(key not in template.node_selector for _, template in compared) > 1
    }
    renamed = sum(shape.scheduler != template.scheduler for shape, template in compared) > 1
    agreed = all(shape.scheduler == first.scheduler for shape in shapes)
    return _Learnt(tolerations, selector, first.scheduler if renamed and agreed else "")


def _for_resource(name: str) -> Toleration:
    """Exactly what the ExtendedResourceToleration plugin adds."""
    return Toleration(name, "Exists", "", "NoSchedule")


def _tolerates(resource: str, snapshot: Snapshot, policy: Policy) -> bool:
    # Most clusters have no such taint, and then the pods need no looking at.
    tainted = is_extended(resource) and resource in _taint_keys(snapshot)
    return tainted and bool(_adds_for_resources(snapshot, policy))


def _adds_for_resources(snapshot: Snapshot, policy: Policy) -> bool | None:
    declared = policy.admission.extended_resource_toleration
    return _plugin_is_on(snapshot) if declared is None else declared


@cached_on_snapshot
def _plugin_is_on(snapshot: Snapshot) -> bool | None:
    """It is on for the whole cluster or not at all, so the newest pod that tells settles it."""
    samples = _samples_elsewhere(snapshot, True)
    for each in sorted(samples, key=lambda each: -(each.pod.created or 0.0)):
        shape = each.pod.shape
        expected = [_for_resource(name) for name in shape.requests if is_extended(name)]
        if not all(toleration in shape.tolerations for toleration in expected):
            return False
        if any(map(each.gained, expected)):
            return True
    return True if _platform(snapshot) else None


def _by_gke(shape: PodShape, snapshot: Snapshot) -> Iterator[Toleration]:
    for key in _GKE_SELECTORS:
        value = shape.node_selector.get(key)
        if value not in (None, "amd64") and _platform(snapshot) == "GKE":
            yield Toleration(key, "Equal", shape.node_selector[key], "NoSchedule")


@cached_on_nodes
def _platform(snapshot: Snapshot) -> str | None:
    """The managed service, if it is one that turns ExtendedResourceToleration on."""
    nodes = [state.node for state in snapshot.nodes.values()]
    for key in (key for node in nodes[:_MOST_LOOKED_AT] for key in node.labels):
        for prefix, platform in _PLATFORM_LABELS.items():
            if key.startswith(prefix):
                return platform
    return "GKE" if any(_GKE_GPU_TAINT in node.taints for node in nodes) else None


@cached_on_nodes
def _taint_keys(snapshot: Snapshot) -> frozenset[str]:
    return frozenset(each.key for state in snapshot.nodes.values() for each in state.node.taints)


@cached_on_snapshot
def _samples_elsewhere(snapshot: Snapshot, gpus: bool) -> list[_Sample]:
    found = (_samples(snapshot, namespace, gpus) for namespace in snapshot.namespaces(Pod))
    return [each for samples in islice(filter(None, found), _MOST_SAMPLES) for each in samples]


@cached_on_snapshot
def _samples(snapshot: Snapshot, namespace: str, gpus: bool) -> list[_Sample]:
    """One pod each of the newest few jobs that do, or do not, ask for GPUs."""
    makers = snapshot.digest(Controller, namespace, _makers)[gpus]
    found = list(islice(_compared(snapshot, makers), _MOST_SAMPLES))
    if found:
        return found
    pods = filter(_is_admitted, snapshot.all(Pod, namespace))
    alike = (pod for pod in pods if bool(count_gpus(pod.shape.requests)) == gpus)
    return [_Sample(pod, None) for pod in islice(alike, _MOST_SAMPLES)]


def _compared(snapshot: Snapshot, makers: Sequence[Controller]) -> Iterator[_Sample]:
    for maker in makers:
        pods = (each for each in snapshot.owned_by(maker) if isinstance(each, Pod))
        pod, template = next(filter(_is_admitted, pods), None), maker.pod_sets[0].shape
        if pod and template:
            yield _Sample(pod, as_created(template, maker.namespace, snapshot))


def _makers(controllers: Iterable[Controller]) -> dict[bool, list[Controller]]:
    """By whether they ask for GPUs, newest first."""
    found: dict[bool, list[Controller]] = {False: [], True: []}
    for each in sorted(controllers, key=lambda each: (-(each.created or 0.0), each.name)):
        if (each.kind, each.group) in _COMPARABLE and not each.suspended and each.pod_sets:
            template = each.pod_sets[0]
            if template.shape and template.count:
                found[bool(count_gpus(template.shape.requests))].append(each)
    return {gpus: makers[:_MOST_LOOKED_AT] for gpus, makers in found.items()}


def _is_admitted(pod: Pod) -> bool:
    """It came through the API server's admission, which a static or a what-if's pod did not."""
    return pod.created is not None and "~" not in pod.name and not is_daemon(pod)
