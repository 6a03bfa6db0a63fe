"""A workload as the user knows it: the top object, everything below it, and its roles."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from whyqueued.diagnosis.defaults import as_created
from whyqueued.diagnosis.ownership import descendants
from whyqueued.model.controllers import Controller, PodSet
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import Resources, count_gpus, scaled, total
from whyqueued.model.records import Labels, Record, Ref
from whyqueued.model.snapshot import Snapshot

_MAKES_PODS = (("Job", "batch"), ("ReplicaSet", "apps"), ("StatefulSet", "apps"))


class Role(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    pod: Pod
    """The one to judge: a waiting pod, else an unnamed copy of a running one or the template."""
    placed: tuple[Pod, ...] = ()
    waiting: tuple[Pod, ...] = ()
    missing: int = 0
    """Wanted but not created."""
    written: PodSet | None = None
    """Its place in the top object's manifest, if it has one."""

    @property
    def needed(self) -> int:
        return len(self.waiting) + self.missing

    @property
    def wanted(self) -> int:
        return self.needed + len(self.placed)


class Work(msgspec.Struct, frozen=True, kw_only=True):
    top: Pod | Controller
    family: tuple[Record, ...]
    """`top` and everything below it, nearest first."""
    roles: tuple[Role, ...]

    @property
    def ref(self) -> Ref:
        return self.top.ref

    @property
    def namespace(self) -> str:
        return self.top.namespace

    @property
    def controllers(self) -> list[Controller]:
        return [each for each in self.family if isinstance(each, Controller)]

    @property
    def pods(self) -> list[Pod]:
        """Finished and terminating ones too."""
        return [each for each in self.family if isinstance(each, Pod)]

    @property
    def finished(self) -> bool:
        return self.top.finished

    @property
    def needed(self) -> int:
        return sum(role.needed for role in self.roles)

    @property
    def requests(self) -> Resources:
        """Of all its pods together."""
        return total(scaled(role.pod.shape.requests, role.wanted) for role in self.roles)

    @property
    def gpus(self) -> int:
        return count_gpus(self.requests)


def work_of(snapshot: Snapshot, top: Pod | Controller, *, draft: bool = False) -> Work:
    """A draft has not been submitted, so nothing in the cluster belongs to it."""
    family = [top] if draft else [top, *_below(snapshot, top)]
    controllers = [each for each in family if isinstance(each, Controller)]
    pods = [each for each in family if isinstance(each, Pod)]
    if draft and isinstance(top, Pod):
        shape = as_created(top.shape, top.namespace, snapshot)
        pod = unborn(replace(top, shape=shape))
        return Work(
            top=top, family=(), roles=(Role(name="main", pod=pod, missing=1, written=_own(top)),)
        )
    sets = _pod_sets(top, controllers)
    roles = []
    for name, members in _by_role(pods, sets, top).items():
        owner, pod_set = sets.get(name, (None, None))
        missing, template = _shortfall(snapshot, controllers, owner, pod_set, members, draft)
        role = _role(snapshot, top, name, members, missing, template)
        if role is not None:
            written = pod_set if owner is top else _own(top) if top in members else None
            roles.append(replace(role, written=written))
    return Work(top=top, family=tuple(family), roles=tuple(roles))


def unborn(pod: Pod) -> Pod:
    """One more pod like this one, yet to be made."""
    return Pod(
        name="",
        namespace=pod.namespace,
        labels=pod.labels,
        annotations=pod.annotations,
        owners=pod.owners,
        shape=pod.shape,
    )


def _own(pod: Pod | Controller) -> PodSet | None:
    if not isinstance(pod, Pod):
        return None
    return PodSet(name="main", count=1, shape=pod.shape, labels=pod.labels, path="/spec")


def _below(snapshot: Snapshot, top: Pod | Controller) -> list[Record]:
    if isinstance(top, Controller) and top.separate_runs:
        runs = [each for each in snapshot.owned_by(top) if isinstance(each, Controller)]
        runs.sort(key=lambda run: run.created or 0.0)
        current = [run for run in runs if not run.finished] or runs[-1:]
        return [each for run in current for each in (run, *descendants(snapshot, run))]
    found = descendants(snapshot, top)
    if isinstance(top, Controller) and top.pod_labels:
        known = {each.name for each in found if isinstance(each, Pod)}
        strays = [
            pod
            for pod in snapshot.all(Pod, top.namespace)
            if _carries(pod.labels, top.pod_labels) and pod.name not in known
        ]
        found += sorted(strays, key=lambda pod: pod.name)
    return found


def _carries(labels: Labels, wanted: Labels) -> bool:
    return wanted.items() <= labels.items()


def _pod_sets(
    top: Pod | Controller, controllers: Sequence[Controller]
) -> dict[str, tuple[Controller | None, PodSet | None]]:
    """Those of the nearest controllers that have any; siblings are roles side by side."""
    nearest = next((each for each in controllers if each.pod_sets), None)
    if nearest is None or isinstance(top, Pod):
        return {}
    siblings = [c for c in controllers if c.pod_sets and c.owners[:1] == nearest.owners[:1]]
    if len(siblings) == 1:
        return {each.name: (nearest, each) for each in nearest.pod_sets}
    return {
        f"{owner.name}/{each.name}".removesuffix("/main"): (
            owner,
            replace(each, selects=each.selects or each.labels),
        )
        for owner in siblings
        for each in owner.pod_sets
    }


def _by_role(
    pods: Sequence[Pod],
    sets: dict[str, tuple[Controller | None, PodSet | None]],
    top: Pod | Controller,
) -> dict[str, list[Pod]]:
    members: dict[str, list[Pod]] = {name: [] for name in sets}
    specific_first = sorted(
        ((name, each) for name, (_, each) in sets.items() if each),
        key=lambda entry: -len(entry[1].selects),
    )
    unlisted: dict[object, str] = {}
    for pod in pods:
        name = next((n for n, each in specific_first if _carries(pod.labels, each.selects)), None)
        if name is None:
            shape = pod.shape
            alike = (*shape.requests.items(), *shape.node_selector.items(), shape.tolerations)
            first = "main" if not members or pod is top else pod.name
            name = unlisted.setdefault(alike, first)
        members.setdefault(name, []).append(pod)
    return members


def _shortfall(
    snapshot: Snapshot,
    controllers: Sequence[Controller],
    owner: Controller | None,
    pod_set: PodSet | None,
    members: Sequence[Pod],
    draft: bool,
) -> tuple[int, PodSet | None]:
    """How many pods are missing, and the template that they would be made from."""
    if owner is None or pod_set is None:
        return 0, None
    if draft:
        return pod_set.count or int(owner.on_demand), pod_set
    if owner.finished or owner.deleted is not None or controllers[0].finished:
        return 0, pod_set
    makers = list(_makers(controllers, pod_set))
    gaps = [
        (each.pod_sets[0].count - _present(snapshot.owned_by(each)), each.pod_sets[0])
        for each in makers
        if not each.finished and each.deleted is None
    ]
    below = sum(max(gap, 0) for gap, _ in gaps)
    template = next((each for gap, each in gaps if gap > 0 and each.shape), pod_set)
    # Jobs count their own completions, which the object above them does not know of.
    if owner.on_demand or any(each.kind == "Job" for each in makers):
        return below, template
    return max(below, pod_set.count - _present(members)), template


def _makers(controllers: Sequence[Controller], pod_set: PodSet) -> Iterator[Controller]:
    for each in controllers:
        makes_pods = (each.kind, each.group) in _MAKES_PODS and each.pod_sets
        if makes_pods and _carries(each.pod_sets[0].labels, pod_set.selects):
            yield each


def _present(records: Sequence[Record]) -> int:
    """A Job's count leaves out what has succeeded; other kinds never replace such a pod."""
    return sum(
        pod.deleted is None
        and pod.phase != "Failed"
        and not (pod.finished and pod.owners and pod.owners[0].kind == "Job")
        for pod in records
        if isinstance(pod, Pod)
    )


def _role(
    snapshot: Snapshot,
    top: Pod | Controller,
    name: str,
    members: Sequence[Pod],
    missing: int,
    template: PodSet | None,
) -> Role | None:
    oldest_first = sorted(members, key=lambda pod: (pod.created or 0.0, pod.name))
    waiting = [pod for pod in oldest_first if pod.unplaced]
    placed = [p for p in oldest_first if p.node and not p.finished and p.deleted is None]
    if waiting:
        pod = _most_telling(waiting)
    elif template and template.shape and (not placed or _differs(template, placed[-1])):
        pod = Pod(
            name="",
            namespace=top.namespace,
            labels=template.labels,
            annotations=template.annotations,
            shape=as_created(template.shape, top.namespace, snapshot),
        )
    elif members:
        pod = unborn((placed or oldest_first)[-1])
    else:
        return None
    return Role(name=name, pod=pod, placed=tuple(placed), waiting=tuple(waiting), missing=missing)


def _most_telling(waiting: Sequence[Pod]) -> Pod:
    """The oldest pod of the newest revision: a rollout's earlier pods are on their way out."""
    newest = waiting[-1].owners[:1]
    if newest and newest[0].kind == "ReplicaSet":
        return next(pod for pod in waiting if pod.owners[:1] == newest)
    return next((pod for pod in waiting if not pod.nominated_node), waiting[0])


def _differs(template: PodSet, running: Pod) -> bool:
    """The running pod is of an earlier revision, so it says nothing of those to come."""
    revision = template.labels.get("pod-template-hash")
    return revision is not None and revision != running.labels.get("pod-template-hash")
