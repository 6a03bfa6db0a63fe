"""How much of a Queue is in use: for one group's line, for the whole queue, and after."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.queues.entries import MAX_LISTED, HolderIndex, gpus_first, subtract
from whyqueued.diagnosis.queues.overview import Overview, QuotaRow
from whyqueued.diagnosis.queues.volcano.state import (
    SYSTEM,
    Volcano,
    amounts_of,
    group_of,
    volcano_of,
)
from whyqueued.model.pods import Pod
from whyqueued.model.quantities import is_accelerator
from whyqueued.model.records import Record
from whyqueued.model.report import Line
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.volcano import VolcanoGroup, VolcanoQueue


def line_of(
    volcano: Volcano,
    holder_index: HolderIndex,
    queue: VolcanoQueue,
    group: VolcanoGroup,
    row: QuotaRow | None,
) -> Line:
    waiting = volcano.line(queue.name)
    line = Line(
        system=SYSTEM,
        queue=queue.name,
        length=len(waiting) + (not group.name),
        holders=holder_index.of_queue(volcano.load(queue).holders),
    )
    if (gang := volcano.gang(group)).waits or not group.name:
        index = bisect_left(waiting, volcano.rank(gang), key=volcano.rank)
        ahead = holder_index.listed(each.asking for each in waiting[: min(index, MAX_LISTED)])
        line = replace(line, position=index + 1, ahead=ahead)
    if row is None or row.quota is None:
        return line
    return replace(
        line, resource=row.resource, quota=row.quota, used=row.used, remaining=row.remaining
    )


def quota_row(volcano: Volcano, queue: VolcanoQueue, resource: str, *, enqueued: bool) -> QuotaRow:
    """What other groups have reserved stands only in the way of one that is not `enqueued`."""
    settings, used = volcano.settings, volcano.load(queue).allocated.get(resource, 0)
    quota = left = math.inf
    for each in volcano.ancestry(queue) if settings.limits_queues else ():
        load, ceiling = volcano.load(each), volcano.ceiling(each, resource).amount
        reserved = 0 if enqueued else load.reserved.get(resource, 0)
        quota = min(quota, ceiling)
        left = min(left, ceiling - load.allocated.get(resource, 0) - reserved)
    if quota == math.inf:
        return QuotaRow(resource=resource, quota=None, used=used, remaining=None)
    if settings.weighted and volcano.snapshot.nodes:
        # A share is capped at what is asked for, so ask for everything.
        quota = volcano.share(resource, queue.name, int(quota))
        left = min(left, quota - used)
    return QuotaRow(
        resource=resource,
        quota=int(quota),
        used=used,
        reserved=volcano.load(queue).reserved.get(resource, 0),
        remaining=max(int(left), 0),
    )


def overviews(
    snapshot: Snapshot,
    holder_index: HolderIndex,
    name: str | None,
    within: Callable[[str], bool] | None,
) -> Iterator[Overview]:
    for queue in snapshot.all(VolcanoQueue):
        volcano = volcano_of(snapshot)
        gangs = volcano.gangs.get(queue.name, ())
        used = within is None or any(within(each.group.namespace) for each in gangs)
        if queue.name == name or (name is None and used):
            yield _overview(volcano, holder_index, queue)


def released(snapshot: Snapshot, ended: Sequence[Record]) -> list[VolcanoQueue]:
    groups = {(e.namespace, e.name): e for e in ended if isinstance(e, VolcanoGroup)}
    pods: dict[str, list[Pod]] = {}
    for pod in (each for each in ended if isinstance(each, Pod) and each.node):
        name = group_of(pod) or ""
        group = groups.get((pod.namespace, name)) or snapshot.get(VolcanoGroup, name, pod.namespace)
        if group and not pod.finished:
            pods.setdefault(group.queue, []).append(pod)
    queues = filter(None, (snapshot.get(VolcanoQueue, name) for name in pods))
    return [replace(q, allocated=subtract(q.allocated, amounts_of(pods[q.name]))) for q in queues]


def _overview(volcano: Volcano, holder_index: HolderIndex, queue: VolcanoQueue) -> Overview:
    load = volcano.load(queue)
    resources = {*queue.capability, *queue.guarantee, *filter(is_accelerator, volcano.total)}
    above = volcano.ancestry(queue)[1:]
    return Overview(
        system=SYSTEM,
        name=queue.name,
        active=queue.state == "Open",
        shares_with=above[0].name if above else None,
        quotas=tuple(
            quota_row(volcano, queue, name, enqueued=False) for name in gpus_first(resources)
        ),
        line=tuple(
            holder_index.place(position, each.asking, volcano.priority(each.group))
            for position, each in enumerate(volcano.line(queue.name), 1)
        ),
        holders=holder_index.listed(load.holders, None),
    )
