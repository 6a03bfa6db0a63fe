"""A workload as the user knows it: the top object, everything below it, and its roles."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.workloads.adoption import labelled_members
from whyqueued.diagnosis.workloads.gpu_counts import indirect_gpus
from whyqueued.diagnosis.workloads.missing_pods import as_run, is_live, settled_size, shortfall
from whyqueued.diagnosis.workloads.mutations import as_admitted
from whyqueued.diagnosis.workloads.ownership import descendants
from whyqueued.diagnosis.workloads.pod_set_templates import template_for, templates_of
from whyqueued.model.controllers import Controller, PodSetTemplate
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import Resources, count_gpus, scaled, total
from whyqueued.model.records import Record, Ref
from whyqueued.model.snapshot import Snapshot

_NO_POLICY = Policy()
_MAKES_PODS = (("Job", "batch"), ("ReplicaSet", "apps"), ("StatefulSet", "apps"))
_ROLE_LABELS = ("ray.io/group", "ray-node-type", "spark-role", "dask.org/component")


class PodSet(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    pod: Pod
    """The one to judge: a waiting pod, else an unnamed copy of a running one or the template."""
    placed: tuple[Pod, ...] = ()
    waiting: tuple[Pod, ...] = ()
    missing: int = 0
    """Wanted but not created."""
    written: PodSetTemplate | None = None
    """Its place in the top object's manifest, if it has one."""
    deferred: bool = False
    """Its operator withholds its pods until the other roles run."""
    surge: int = 0
    """Pods beyond its size, which it has only during a rollout."""

    @property
    def needed(self) -> int:
        return len(self.waiting) + self.missing

    @property
    def wanted(self) -> int:
        return self.needed + len(self.placed) - self.surge


class Workload(msgspec.Struct, frozen=True, kw_only=True):
    top: Pod | Controller
    family: tuple[Record, ...]
    """`top` and everything below it, nearest first."""
    pod_sets: tuple[PodSet, ...]
    indirect_gpus: int = 0
    """Asked for by device claim or annotation, so that `requests` does not show them."""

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
        return sum(pod_set.needed for pod_set in self.pod_sets)

    @property
    def requests(self) -> Resources:
        """Of all its pods together."""
        return total(
            scaled(pod_set.pod.shape.requests, pod_set.wanted) for pod_set in self.pod_sets
        )

    @property
    def gpus(self) -> int:
        return count_gpus(self.requests) + self.indirect_gpus


def workload_of(
    snapshot: Snapshot, top: Pod | Controller, *, draft: bool = False, policy: Policy = _NO_POLICY
) -> Workload:
    """A draft has not been submitted, so nothing in the cluster belongs to it."""
    if draft and isinstance(top, Pod):
        pod = unborn(replace(top, shape=as_admitted(top.shape, top.namespace, snapshot, policy)))
        pod_set = PodSet(name="main", pod=pod, missing=1, written=_own(top))
        return _workload(snapshot, top, (), (pod_set,))
    family = [top] if draft else [top, *_below(snapshot, top)]
    owners = [] if isinstance(top, Pod) else _outermost(snapshot, family)
    left = {each.name: each for each in family if isinstance(each, Pod)}
    pod_sets = []
    for owner in owners:
        scope = family[1:] if owner is top else descendants(snapshot, owner)
        for pod_set, members in _pod_sets(
            snapshot, policy, owner, scope, draft=draft, ended=top.finished
        ):
            name = f"{owner.name}/{pod_set.name}".removesuffix("/main")
            pod_set = pod_set if owner is top else replace(pod_set, written=None)
            pod_sets.append(replace(pod_set, name=name) if len(owners) > 1 else pod_set)
            for pod in members:
                left.pop(pod.name, None)
    pod_sets += _unlisted(top, list(left.values()), {pod_set.name for pod_set in pod_sets})
    wanted = [pod_set for pod_set in pod_sets if pod_set.wanted]
    return _workload(snapshot, top, tuple(family), tuple(wanted or pod_sets))


def _workload(
    snapshot: Snapshot,
    top: Pod | Controller,
    family: tuple[Record, ...],
    pod_sets: tuple[PodSet, ...],
) -> Workload:
    gpus = indirect_gpus([(each.pod, each.wanted) for each in pod_sets], snapshot)
    return Workload(top=top, family=family, pod_sets=pod_sets, indirect_gpus=gpus)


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


def _own(pod: Pod) -> PodSetTemplate:
    return PodSetTemplate(name="main", count=1, shape=pod.shape, labels=pod.labels, path="/spec")


def _below(snapshot: Snapshot, top: Pod | Controller) -> list[Record]:
    if isinstance(top, Controller) and top.separate_runs and (owned := snapshot.owned_by(top)):
        runs = [each for each in owned if isinstance(each, Controller)]
        runs.sort(key=lambda run: run.created or 0.0)
        current = [run for run in runs if not run.finished] or runs[-1:]
        return [each for run in current for each in (run, *_below(snapshot, run))]
    found = {(type(each), each.key): each for each in descendants(snapshot, top)}
    for stray in labelled_members(snapshot, top):
        if (type(stray), stray.key) not in found:
            found |= {(type(r), r.key): r for r in (stray, *descendants(snapshot, stray))}
    return list(found.values())


def _outermost(snapshot: Snapshot, family: Sequence[Record]) -> list[Controller]:
    """The controllers that have pod sets and lie below no other that has."""
    found: list[Controller] = []
    covered: set[Ref] = set()
    for each in family:
        if isinstance(each, Controller) and each.pod_sets and each.ref not in covered:
            if each is family[0]:
                return [each]
            found.append(each)
            covered.update(below.ref for below in descendants(snapshot, each))
    return [each for each in found if each.ref not in covered]


def _pod_sets(
    snapshot: Snapshot,
    policy: Policy,
    owner: Controller,
    scope: Sequence[Record],
    *,
    draft: bool,
    ended: bool,
) -> Iterator[tuple[PodSet, list[Pod]]]:
    below = [each for each in scope if isinstance(each, Controller)]
    sets = templates_of(snapshot, owner, below)
    members: dict[str, list[Pod]] = {each.name: [] for each in sets}
    makers: dict[str, list[Controller]] = {each.name: [] for each in sets}
    for pod in (each for each in scope if isinstance(each, Pod)):
        if found := template_for(owner, sets, pod.name, pod.labels, pod.shape):
            members[found.name].append(pod)
    for maker in (owner, *below):
        if (maker.kind, maker.group) in _MAKES_PODS and maker.pod_sets:
            made = maker.pod_sets[0]
            if found := template_for(owner, sets, maker.name, made.labels, made.shape):
                makers[found.name].append(maker)
    # A server that scales from zero is checked for its first replica.
    from_zero = not any(each.count for each in sets)
    for written in sets:
        pods, direct = members[written.name], makers[written.name]
        if draft:
            missing, template = written.count or int(owner.on_demand or from_zero), written
        elif ended or not is_live(owner):
            missing, template = 0, written
        else:
            missing, template = shortfall(snapshot, owner, as_run(written, below), direct, pods)
        made_so = from_template(snapshot, owner.namespace, template, policy)
        if pod_set := _pod_set(written.name, pods, made_so):
            deferred = written.deferred and not pods and not direct
            pod_set = replace(pod_set, missing=missing, written=written, deferred=deferred)
            size = settled_size(owner, written, below)
            yield replace(pod_set, surge=max(pod_set.wanted - size, 0)) if size else pod_set, pods


def _unlisted(top: Pod | Controller, pods: Sequence[Pod], taken: set[str]) -> Iterator[PodSet]:
    """Pods that no template accounts for: those that ask for the same are one role."""
    groups: dict[object, list[Pod]] = {}
    for pod in pods:
        shape = pod.shape
        label = next(filter(None, map(pod.labels.get, _ROLE_LABELS)), "main")
        alike = (label, *shape.requests.items(), *shape.node_selector.items(), shape.tolerations)
        groups.setdefault(alike, []).append(pod)
    for members in groups.values():
        first = members[0]
        name = next(filter(None, map(first.labels.get, _ROLE_LABELS)), "main")
        name = first.name if name in taken else name
        taken.add(name)
        if pod_set := _pod_set(name, members, None):
            yield replace(pod_set, written=_own(first)) if members == [top] else pod_set


def from_template(
    snapshot: Snapshot, namespace: str, template: PodSetTemplate, policy: Policy = _NO_POLICY
) -> Pod | None:
    if template.shape is None:
        return None
    return Pod(
        name="",
        namespace=namespace,
        labels=template.labels | template.selects,
        annotations=template.annotations,
        shape=as_admitted(template.shape, namespace, snapshot, policy),
    )


def _pod_set(name: str, members: Sequence[Pod], template: Pod | None) -> PodSet | None:
    oldest_first = sorted(members, key=lambda pod: (pod.created or 0.0, pod.name))
    waiting = [pod for pod in oldest_first if pod.unplaced]
    placed = [p for p in oldest_first if p.node and not p.finished and p.deleted is None]
    if waiting:
        pod = _most_telling(waiting)
    elif template and (not placed or _differs(template, placed[-1])):
        pod = template
    elif members:
        pod = unborn((placed or oldest_first)[-1])
    else:
        return None
    return PodSet(name=name, pod=pod, placed=tuple(placed), waiting=tuple(waiting))


def _most_telling(waiting: Sequence[Pod]) -> Pod:
    """The oldest pod of the newest revision: a rollout's earlier pods are on their way out."""
    newest = waiting[-1].owners[:1]
    if newest and newest[0].kind == "ReplicaSet":
        return next(pod for pod in waiting if pod.owners[:1] == newest)
    return next((pod for pod in waiting if not pod.nominated_node), waiting[0])


def _differs(template: Pod, running: Pod) -> bool:
    """The running pod is of an earlier revision, so it says nothing of those to come."""
    revision = template.labels.get("pod-template-hash")
    return revision is not None and revision != running.labels.get("pod-template-hash")
