"""What a cluster has that the configuration can name: for drafting one, and for checking it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from whyqueued.config.policy import Policy
from whyqueued.diagnosis import queues
from whyqueued.diagnosis.nodes.pools import POOL_LABELS, Pool, gpus_on, pools_of, specification
from whyqueued.diagnosis.report.lookup import namespaces_with_work
from whyqueued.diagnosis.scheduler.claimed_gpus import with_claims_counted
from whyqueued.diagnosis.workloads.gpu_counts import gpus_of_pod
from whyqueued.diagnosis.workloads.identity import OPERATORS_OWNER_KEYS, owner_of
from whyqueued.diagnosis.workloads.ownership import by_top_owner, top_owner
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod, is_daemon
from whyqueued.model.records import Labels, Namespace
from whyqueued.model.snapshot import Snapshot

_OWNER_KEY = re.compile(
    r"(.*[/._-])?(owner|user|username|creator|created[_-]?by|submitted[_-]?by|submitter|author"
    r"|researcher|requester)([._-]?(e?mail|name|id))?",
    re.IGNORECASE,
)
# These name a controller or an organisation.
_NOT_PEOPLE = ("app.kubernetes.io/created-by", "operation.polyaxon.com/owner")


class Workload(NamedTuple):
    top: Pod | Controller
    pods: list[Pod]

    def marks(self) -> Labels:
        """The labels and annotations in which its owner is sought."""
        templates = self.top.pod_sets if isinstance(self.top, Controller) else ()
        marks: Labels = {}
        for source in (*self.pods[:1], *templates, self.top):
            marks |= source.labels | source.annotations
        return marks


class GpuPool(NamedTuple):
    name: str
    selector: Labels
    """Empty unless one label selects exactly its nodes."""
    nodes: int
    gpus: int
    specification: str


class Survey:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def workloads(self) -> list[Workload]:
        """Running, waiting or finished, with pods or without."""
        snapshot = self.snapshot
        found = by_top_owner(snapshot, (pod for pod in snapshot.all(Pod) if not is_daemon(pod)))
        for controller in snapshot.all(Controller):
            top = top_owner(snapshot, controller)
            found.setdefault(top.ref, (top, []))
        return [Workload(*each) for each in found.values()]

    @cached_property
    def gpu_workloads(self) -> list[Workload]:
        return [each for each in self.workloads if self._asks_for_gpus(each)]

    @property
    def namespaces(self) -> set[str] | None:
        """`None` if they could not be listed."""
        if not self.snapshot.knows(Namespace):
            return None
        declared = (each.name for each in self.snapshot.all(Namespace))
        return {*declared, *namespaces_with_work(self.snapshot)}

    def gpu_namespaces(self) -> Counter[str]:
        return Counter(each.top.namespace for each in self.gpu_workloads)

    def owner_keys(self) -> Counter[str]:
        """Keys that look as if they name a person, and how many GPU workloads carry each."""
        keys = Counter(key for each in self.gpu_workloads for key, v in each.marks().items() if v)
        ignored = (*_NOT_PEOPLE, *OPERATORS_OWNER_KEYS)
        return Counter(
            {k: n for k, n in sorted(keys.items()) if _OWNER_KEY.fullmatch(k) and k not in ignored}
        )

    def owners(self, policy: Policy) -> Iterator[tuple[str, str]]:
        """The owner and the namespace of each GPU workload that has an owner."""
        for top, pods in self.gpu_workloads:
            if owner := owner_of(policy, top, pods):
                yield owner, top.namespace

    def queues(self) -> dict[str, list[str]]:
        """By queue system."""
        found: dict[str, list[str]] = {}
        for each in queues.overviews(self.snapshot, Policy(), None, None):
            found.setdefault(each.system, []).append(each.name)
        return found

    def gpu_pools(self) -> Iterator[GpuPool]:
        counted = with_claims_counted(self.snapshot)
        for pool in pools_of(counted, Policy()).by_name.values():
            if gpus := gpus_on(counted, pool.members)[0].total:
                sizes = Counter(specification(counted.nodes[name].node) for name in pool.nodes)
                ((usual, _),) = sizes.most_common(1)
                yield GpuPool(pool.name, self._selector(pool), len(pool.nodes), gpus, usual)

    def nodes_labelled(self, selector: Labels) -> set[str]:
        states = self.snapshot.nodes.items()
        return {name for name, each in states if each.node.labels.items() >= selector.items()}

    def _selector(self, pool: Pool) -> Labels:
        node = self.snapshot.nodes[pool.nodes[0]].node
        keys = (key for key in (*POOL_LABELS, node.model_label) if key and key in node.labels)
        selectors = ({key: node.labels[key]} for key in keys)
        return next((s for s in selectors if self.nodes_labelled(s) == set(pool.nodes)), {})

    def _asks_for_gpus(self, workload: Workload) -> bool:
        top = workload.top
        unmade = (
            Pod(name="", namespace=top.namespace, shape=each.shape, annotations=each.annotations)
            for each in (top.pod_sets if isinstance(top, Controller) else ())
            if each.shape
        )
        return any(gpus_of_pod(pod, self.snapshot) for pod in (*workload.pods, *unmade))
