"""Finds work that hardly uses its GPUs while other people wait for the same pool."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from whyqueued.config.section import seconds
from whyqueued.diagnosis.holders import holders_of, is_idle, with_utilization
from whyqueued.diagnosis.pools import pools_of
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.alerts.records import IdleWork, Wait, Workload
from whyqueued.services.explain import Explainer

_SHORT_OF_ROOM = (Cause.CAPACITY_FULL, Cause.FRAGMENTED, Cause.QUEUE_QUOTA_FULL)


def idle_work(
    explainer: Explainer, snapshot: Snapshot, waits: Iterable[Wait], now: float
) -> Iterator[IdleWork]:
    config = explainer.config
    if config.alerts.idle_note_after is None:
        return
    long_ago = now - seconds(config.alerts.idle_note_after)
    waiting: dict[str | None, list[Wait]] = defaultdict(list)
    for wait in waits:
        if wait.workload.cluster == snapshot.cluster and wait.since <= long_ago and _crowded(wait):
            waiting[wait.pool].append(wait)
    pools = [pool for pool in pools_of(snapshot, config).by_name.values() if pool.name in waiting]
    if not pools:
        return
    insights = explainer.insights(snapshot)
    for pool in pools:
        pods = (pod for node in pool.nodes for pod in snapshot.nodes[node].pods)
        for holder in holders_of(snapshot, config, pods):
            holder = with_utilization(holder, snapshot, insights)
            if not is_idle(holder, now) or holder.ending or holder.owner is None:
                continue
            others = sum(wait.owner != holder.owner for wait in waiting[pool.name])
            if others and (top := snapshot.resolve(holder.ref)):
                yield IdleWork(
                    workload=Workload(snapshot.cluster, holder.ref, top.uid),
                    owner=holder.owner,
                    pool=pool.name,
                    gpus=holder.gpus,
                    utilization=holder.gpu_utilization or 0,
                    others_waiting=others,
                )


def _crowded(wait: Wait) -> bool:
    reason = wait.reason
    return wait.gpus > 0 and reason.verdict is Verdict.WAIT and reason.cause in _SHORT_OF_ROOM
