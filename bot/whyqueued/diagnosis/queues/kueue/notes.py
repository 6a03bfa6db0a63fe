"""What helps to understand a Workload's wait without being a blocker."""

from collections.abc import Iterable, Iterator

from whyqueued.diagnosis.queues.kueue.cycles import Grant
from whyqueued.diagnosis.queues.kueue.flavors import Assignment
from whyqueued.diagnosis.queues.kueue.state import Kueue
from whyqueued.diagnosis.queues.kueue.subject import pod_group_of
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.findings import Fact
from whyqueued.model.kueue import AdmissionCheck, ClusterQueue, LocalQueue, ResourceFlavor
from whyqueued.model.records import Labels


class ChecksToPass(Fact, frozen=True):
    queue: str
    checks: tuple[str, ...]


class NodesToCome(Fact, frozen=True):
    checks: tuple[str, ...]


class InPodGroup(Fact, frozen=True):
    group: str
    size: int


class TiedToFlavor(Fact, frozen=True):
    flavor: str
    labels: Labels


class AdmittedInPart(Fact, frozen=True):
    pods: int
    asked: int


class OnBorrowedQuota(Fact, frozen=True):
    queue: str
    at_any_priority: bool
    """A lender may take its quota back from work of any priority."""


class NoQueueNamed(Fact, frozen=True):
    queues: tuple[str, ...]
    """The LocalQueues of its namespace."""


def bypassed_queues(case: Case) -> Iterator[NoQueueNamed]:
    """For a draft that no queue would hold. One without a namespace could be in any."""
    local = case.snapshot.keys(LocalQueue, namespace := case.workload.namespace)
    if local or (not namespace and case.snapshot.namespaces(LocalQueue)):
        yield NoQueueNamed(tuple(sorted(local)))


def nodes_to_come(kueue: Kueue, checks: Iterable[str]) -> list[NodesToCome]:
    known = filter(None, (kueue.snapshot.get(AdmissionCheck, name) for name in checks))
    bringing = tuple(each.name for each in known if each.brings_nodes)
    return [NodesToCome(bringing)] if bringing else []


def while_waiting(
    case: Case, kueue: Kueue, queue: ClusterQueue, found: Assignment
) -> Iterator[Fact]:
    if group := pod_group_of(case):
        yield InPodGroup(group.name, group.size)
    if checks := queue.checks_for(found.usage):
        yield ChecksToPass(queue.name, checks)


def when_admitted(kueue: Kueue, queue: ClusterQueue, grant: Grant | None) -> Iterator[Fact]:
    if grant is None:
        return
    asked = sum(each.count for each in grant.waiting.pod_sets)
    if (given := sum(each.count for each in grant.nomination.pod_sets)) < asked:
        yield AdmittedInPart(given, asked)
    policies = [each.preemption.reclaim for each in kueue.siblings(queue.name)]
    if grant.nomination.borrowing and set(policies) - {"Never"}:
        yield OnBorrowedQuota(queue.name, "Any" in policies)


def once_admitted(flavors: Iterable[ResourceFlavor]) -> list[Fact]:
    labelled = {each.name: each.node_labels for each in flavors if each.node_labels}
    return [TiedToFlavor(name, labels) for name, labels in labelled.items()]
