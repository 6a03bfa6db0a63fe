"""One cluster as one audience sees it through one set of filters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.nodes.health import installed_gpus
from whyqueued.diagnosis.nodes.pools import Pools, pools_of, specification
from whyqueued.diagnosis.scheduler.claimed_gpus import with_claims_counted
from whyqueued.diagnosis.workloads.holders import holder
from whyqueued.diagnosis.workloads.identity import type_of
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.model.findings import Holder
from whyqueued.model.nodes import Node, NodeState
from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.quantities import count_gpus, is_accelerator
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot
from whyqueued.views.filters import Filters, Place, Sort
from whyqueued.views.readings import Utilisation
from whyqueued.views.table import ratio


class Task(NamedTuple):
    """A running workload's pods on the chosen nodes."""

    holder: Holder
    sort: Sort
    pods: Sequence[Pod]
    visible: bool


@dataclass(frozen=True)
class Site:
    snapshot: Snapshot
    policy: Policy
    filters: Filters = field(default_factory=Filters)
    sees: Callable[[str], bool] = lambda namespace: True
    utilisation: Utilisation = field(default_factory=Utilisation)
    bound_for: Mapping[tuple[Ref, str], str | None] = field(default_factory=dict)
    """The pool of waiting work, by its reference and UID, where that is already worked out."""

    @property
    def cluster(self) -> str:
        return self.snapshot.cluster

    @cached_property
    def pools(self) -> Pools:
        return pools_of(self.snapshot, self.policy)

    @cached_property
    def _taken(self) -> dict[Sort, bool]:
        """A long history asks about the same sorts of work many times."""
        return {}

    @cached_property
    def _counted(self) -> Snapshot:
        return with_claims_counted(self.snapshot)

    @cached_property
    def places(self) -> dict[str, Place]:
        return {name: self._place(state.node) for name, state in self._counted.nodes.items()}

    @cached_property
    def nodes(self) -> dict[str, NodeState]:
        """Those that the filters choose."""
        taken = set(filter(self.filters.takes_place, set(self.places.values())))
        return {name: s for name, s in self._counted.nodes.items() if self.places[name] in taken}

    @cached_property
    def by_pool(self) -> dict[str, list[NodeState]]:
        """The chosen nodes of each pool, largest pool first. A declared pool may have none."""
        found: dict[str, list[NodeState]] = {}
        for name, pool in self.pools.by_name.items():
            states = [self.nodes[node] for node in pool.nodes if node in self.nodes]
            empty = Place(name, self.snapshot.region or "")
            if states or (not pool.nodes and self.filters.takes_place(empty)):
                found[name] = states
        sizes = {name: sum(installed_gpus(s.node) for s in found[name]) for name in found}
        return {name: found[name] for name in sorted(found, key=lambda name: -sizes[name])}

    @cached_property
    def tasks(self) -> list[Task]:
        """Those that the filters choose, hidden ones too."""
        placed = (pod for pod in self._counted.all(Pod) if pod.node)
        holding = (pod for pod in placed if not pod.finished and not is_daemon(pod))
        found = []
        for top, pods in by_top_owner(self.snapshot, holding).values():
            chosen = [p for p in pods if p.node in self.nodes] if self.filters.on_place else pods
            if not chosen:
                continue
            whole = holder(self.policy, top, pods)
            sort = Sort(top.namespace, whole.owner, type_of(self.policy, top, pods), whole.gpus)
            if self.takes(sort):
                part = whole if len(chosen) == len(pods) else holder(self.policy, top, chosen)
                found.append(Task(part, sort, chosen, self.sees(top.namespace)))
        return found

    @cached_property
    def tasks_on(self) -> dict[str, list[tuple[Task, Pod]]]:
        """By node."""
        found: dict[str, list[tuple[Task, Pod]]] = {}
        for task in self.tasks:
            for pod in task.pods:
                found.setdefault(pod.node, []).append((task, pod))
        return found

    def pods_on(self, node: str) -> Sequence[Pod]:
        """Those that the filters choose; with no filter on work, DaemonSets' too."""
        if self.filters.on_work:
            return [pod for _, pod in self.tasks_on.get(node, ())]
        return self.nodes[node].pods

    def takes(self, work: Sort) -> bool:
        if (taken := self._taken.get(work)) is None:
            taken = self._taken[work] = self.filters.takes_work(work, self.sees(work.project))
        return taken

    def pool_of(self, pod: Pod) -> str | None:
        return self.pools.of_node.get(pod.node)

    def gpu_utilization(self, pods: Iterable[Pod]) -> float | None:
        """The mean over the GPUs that have samples, of work that may be seen."""
        sampled = [(count_gpus(pod.held), n) for pod, n in self._sampled(pods, "gpu")]
        return ratio(sum(gpus * share for gpus, share in sampled), sum(g for g, _ in sampled))

    def cpu_utilization(self, pods: Iterable[Pod]) -> float | None:
        """CPUs used over CPUs requested, which can pass 1."""
        sampled = [(pod.held.get("cpu", 0) / 1000, n) for pod, n in self._sampled(pods, "cpu")]
        return ratio(sum(used for _, used in sampled), sum(asked for asked, _ in sampled))

    def node_named(self, hosts: Iterable[str]) -> str | None:
        names = (name for host in hosts for name in (host.lower(), _short(host)))
        return next(filter(None, map(self._aliases.get, names)), None)

    def _sampled(self, pods: Iterable[Pod], resource: str) -> Iterable[tuple[Pod, float]]:
        samples = self.utilisation.gpu if resource == "gpu" else self.utilisation.cpu
        for pod in pods:
            value = samples.get((pod.namespace, pod.name))
            if value is not None and self.sees(pod.namespace):
                yield pod, value

    @cached_property
    def _aliases(self) -> dict[str, str | None]:
        """A short name that two nodes share names neither."""
        found: dict[str, str | None] = {}
        for name, state in self.snapshot.nodes.items():
            for alias in {_short(name), state.node.labels.get("kubernetes.io/hostname", name)}:
                found[alias] = None if alias in found else name
        return found | {name: name for name in self.snapshot.nodes}

    def _place(self, node: Node) -> Place:
        pool = self.pools.by_name[self.pools.of_node[node.name]]
        return Place(
            pool.name,
            node.region or self.snapshot.region or "",
            specification(node),
            tuple(sorted(name for name in node.capacity if is_accelerator(name))),
            (pool.declared and pool.declared.specification) or "",
        )


def _short(host: str) -> str:
    """The first part of a domain name, and the whole of an address."""
    return host if host.replace(".", "").isdecimal() else host.partition(".")[0].lower()
