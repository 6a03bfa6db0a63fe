"""More quota for a ClusterQueue, with the command that gives it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.queues.changes import RaiseQueueQuota, editing
from whyqueued.diagnosis.queues.kueue.flavors import attempt
from whyqueued.diagnosis.queues.kueue.settling import settled_against, settled_for
from whyqueued.diagnosis.queues.kueue.state import Kueue, kueue_of
from whyqueued.diagnosis.workloads import kubectl
from whyqueued.diagnosis.workloads.case import Remedy
from whyqueued.diagnosis.workloads.template_edits import pointer
from whyqueued.model.findings import Fact
from whyqueued.model.kueue import ClusterQueue, KueueWorkload, Quota, ResourceGroup
from whyqueued.model.quantities import Resources, format_amount, total

_MOST_ROUNDS = 4


class CoverResources(Fact, frozen=True):
    queue: str
    amounts: dict[str, int]


def raising(
    kueue: Kueue, queue: ClusterQueue, waiting: Sequence[KueueWorkload], flavor: str
) -> Iterator[Remedy]:
    """Enough for the work ahead too, if that is a few jobs. Otherwise what it lacks by itself."""
    needs = total(attempt(kueue, queue, each).usage.get(flavor, {}) for each in waiting)
    if not (least := _lacking(kueue, queue, flavor, needs, {})):
        return
    more, own = least, {each.ref for each in waiting}
    for _ in range(_MOST_ROUNDS):
        raised = replace(queue, quotas=_raised(queue, [flavor], more))
        after = kueue_of(kueue.snapshot.apply([raised]))
        settled = settled_for(after, raised, waiting[0])
        if own <= settled.granted.keys() and waiting[0].name:
            settled = settled_against(after, queue.name, own)
        if own <= settled.granted.keys():
            break
        ahead = (
            g.admitted.usage.get(flavor, {}) for r, g in settled.granted.items() if r not in own
        )
        more = _lacking(kueue, queue, flavor, total([needs, *ahead]), more)
    else:
        more = least
    quotas = _raised(queue, [flavor], more)
    patch = [
        {
            "op": "replace",
            "path": f"{_flavor_path(queue, flavor)}/resources/{index}/nominalQuota",
            "value": format_amount(name, quota.nominal),
        }
        for index, (name, quota) in enumerate(quotas[flavor].items())
        if name in more
    ]
    fact = RaiseQueueQuota(queue.name, "nominalQuota", more, flavor, more != least)
    yield editing(fact, 6, queue, kubectl.patch(queue.ref, patch), "quota", quotas=quotas)


def covering(
    kueue: Kueue, queue: ClusterQueue, workload: KueueWorkload, resources: tuple[str, ...]
) -> Iterator[Remedy]:
    asked = total(each.requests or {} for each in kueue.asks(workload))
    more = {name: asked[name] for name in resources}
    for first in queue.groups[:1]:
        additions: list[tuple[str, object]] = [
            (pointer("spec", "resourceGroups", 0, "coveredResources"), name) for name in more
        ]
        additions += (
            (
                f"{_flavor_path(queue, f)}/resources",
                {"name": r, "nominalQuota": format_amount(r, n)},
            )
            for f in first.flavors
            for r, n in more.items()
        )
        patch = [{"op": "add", "path": f"{path}/-", "value": value} for path, value in additions]
        yield editing(
            CoverResources(queue.name, more),
            6,
            queue,
            kubectl.patch(queue.ref, patch),
            "quota",
            groups=(ResourceGroup(first.resources + resources, first.flavors), *queue.groups[1:]),
            quotas=_raised(queue, first.flavors, more),
        )


def _lacking(
    kueue: Kueue, queue: ClusterQueue, flavor: str, needs: Resources, at_least: Resources
) -> Resources:
    covered = (name for name in queue.quotas.get(flavor, {}) if name in needs)
    lacking = {name: needs[name] - kueue.ledger.free(queue.name, flavor, name) for name in covered}
    return at_least | {name: n for name, n in lacking.items() if n > at_least.get(name, 0)}


def _raised(
    queue: ClusterQueue, flavors: Sequence[str], more: Resources
) -> dict[str, dict[str, Quota]]:
    def raised(quotas: dict[str, Quota]) -> dict[str, Quota]:
        before = {name: quotas.get(name, Quota()) for name in more}
        return quotas | {r: replace(q, nominal=q.nominal + more[r]) for r, q in before.items()}

    return queue.quotas | {name: raised(queue.quotas.get(name, {})) for name in flavors}


def _flavor_path(queue: ClusterQueue, flavor: str) -> str:
    index, group = next(each for each in enumerate(queue.groups) if flavor in each[1].flavors)
    return pointer("spec", "resourceGroups", index, "flavors", group.flavors.index(flavor))
