"""Finds work that hardly uses its GPUs, where stopping it would start other people's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from whyqueued.config.section import seconds
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.simulation.effects import started_by_ending
from whyqueued.diagnosis.workloads.holders import holders_of, is_idle, with_utilization
from whyqueued.model.causes import Trait, Verdict
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.alerts.records import IdleWork, Wait, Workload
from whyqueued.services.explain import Explainer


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
        measured = (
            with_utilization(each, snapshot, insights)
            for each in holders_of(snapshot, config, pods)
        )
        idle = [
            (holder, holder.owner, top)
            for holder in measured
            if is_idle(holder, now) and not holder.ending and holder.owner
            if (top := snapshot.resolve(holder.ref))
        ]
        if not idle:
            continue
        started = set(started_by_ending(snapshot, [each.ref for each, _, _ in idle], config))
        helped = [wait for wait in waiting[pool.name] if wait.workload.ref in started]
        for holder, owner, top in idle:
            if any(wait.owner != owner for wait in helped):
                yield IdleWork(
                    workload=Workload(snapshot.cluster, holder.ref, top.uid),
                    owner=owner,
                    pool=pool.name,
                    gpus=holder.gpus,
                    utilization=holder.gpu_utilization or 0,
                    others_waiting=sum(wait.owner != owner for wait in waiting[pool.name]),
                )


def _crowded(wait: Wait) -> bool:
    reason = wait.reason
    return (
        wait.gpus > 0
        and reason.verdict is Verdict.WAIT
        and (reason.cause.has(Trait.NO_ROOM, Trait.QUEUE_QUOTA))
    )
