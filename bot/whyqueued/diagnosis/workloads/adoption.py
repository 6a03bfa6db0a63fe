"""Where owner references are missing or broken, operators' labels still say what belongs where."""

from collections.abc import Iterable, Mapping, Sequence

from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

_SKYPILOT_CLUSTER = "skypilot-cluster-name"
_SKIPPABLE = {"ReplicaSet": "Deployment", "Job": "CronJob"}

Member = Pod | Controller


def adopter(snapshot: Snapshot, orphan: Member) -> Member | None:
    """What `orphan` belongs to, by its labels and names alone."""
    if peers := _skypilot_pods(snapshot, orphan):
        head = min(peers, key=lambda pod: (pod.labels.get("ray-node-type") != "head", pod.name))
        return None if head.name == orphan.name else head
    if maker := _above_absent_owner(snapshot, orphan):
        return maker
    claimed = snapshot.digest(Controller, orphan.namespace, _claims)
    if not claimed:
        return None
    found = [
        (each.name != label[1], each.ref, each)
        for label in orphan.labels.items()
        for each in claimed.get(label, ())
        if _belongs(orphan, each)
    ]
    return min(found, key=lambda entry: entry[:2])[2] if found else None


def labelled_members(snapshot: Snapshot, top: Member) -> list[Member]:
    """Whatever carries the labels that `top` gives its own, owned by it or not."""
    if isinstance(top, Pod):
        return [pod for pod in _skypilot_pods(snapshot, top) if pod.name != top.name]
    if not top.pod_labels:
        childless = top.kind in _SKIPPABLE.values() and not snapshot.owned_by(top)
        pods = snapshot.all(Pod, top.namespace) if childless else ()
        return [pod for pod in pods if _above_absent_owner(snapshot, pod) is top]
    key, value = next(iter(top.pod_labels.items()))
    carriers = _by_label(snapshot, top.namespace, key).get(value, ())
    return [each for each in carriers if _belongs(each, top)]


def members_of(snapshot: Snapshot, namespace: str) -> list[Member]:
    return [*snapshot.all(Controller, namespace), *snapshot.all(Pod, namespace)]


def _above_absent_owner(snapshot: Snapshot, member: Member) -> Member | None:
    """Dumps often lack ReplicaSets and Jobs, which are named after what made them."""
    owner = member.owners[0] if member.owners else None
    if owner is None or owner.kind not in _SKIPPABLE:
        return None
    name, _, suffix = owner.name.rpartition("-")
    is_revision = suffix == member.labels.get("pod-template-hash")
    if not (is_revision if owner.kind == "ReplicaSet" else suffix.isdecimal()):
        return None
    if snapshot.resolve(Ref(owner.kind, member.namespace, owner.name, owner.group)):
        return None
    return snapshot.resolve(Ref(_SKIPPABLE[owner.kind], member.namespace, name, owner.group))


def _belongs(member: Member, top: Controller) -> bool:
    if not top.pod_labels.items() <= member.labels.items():
        return False
    if isinstance(member, Controller) and member.pod_labels == top.pod_labels:
        return False
    # A namesake of another kind, or an earlier object of this name, labels its pods alike.
    return not any(
        (owner.group, owner.name) == (top.group, top.name)
        and (owner.kind != top.kind or (owner.uid and top.uid and owner.uid != top.uid))
        for owner in member.owners
        if not top.on_demand or owner.kind == top.kind
    )


def _skypilot_pods(snapshot: Snapshot, member: Member) -> list[Pod]:
    """SkyPilot has no object of its own: a cluster is bare pods that share a label."""
    cluster = member.labels.get(_SKYPILOT_CLUSTER)
    if cluster is None or member.owners or not isinstance(member, Pod):
        return []
    alike = _by_label(snapshot, member.namespace, _SKYPILOT_CLUSTER).get(cluster, ())
    return [each for each in alike if isinstance(each, Pod) and not each.owners]


def _claims(controllers: Iterable[Controller]) -> Mapping[tuple[str, str], Sequence[Controller]]:
    claims: dict[tuple[str, str], list[Controller]] = {}
    for each in controllers:
        for label in each.pod_labels.items():
            claims.setdefault(label, []).append(each)
    return claims


@cached_on_snapshot
def _by_label(snapshot: Snapshot, namespace: str, key: str) -> Mapping[str, Sequence[Member]]:
    carriers: dict[str, list[Member]] = {}
    members = members_of(snapshot, namespace)
    for each in sorted((m for m in members if key in m.labels), key=lambda m: m.ref):
        carriers.setdefault(each.labels[key], []).append(each)
    return carriers
