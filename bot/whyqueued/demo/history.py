"""A made-up week of history for the sample cluster, and made-up readings."""

from collections.abc import Sequence
from random import Random

from msgspec.structs import replace
from redis import Redis

from whyqueued.adapters.history import History
from whyqueued.adapters.ledger import Ledger
from whyqueued.config.root import Config
from whyqueued.config.section import seconds
from whyqueued.demo.past_jobs import past_jobs
from whyqueued.model.controllers import WorkType
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.usage.sampler import sample
from whyqueued.services.usage.sources import Usage
from whyqueued.views.demand import waiting_in
from whyqueued.views.evictions import Eviction
from whyqueued.views.filters import DAY, HOUR, Sort, Window
from whyqueued.views.history import one_second_of
from whyqueued.views.journal import Journal
from whyqueued.views.node_faults import Affected, Fault
from whyqueued.views.readings import Disks, Filesystem, Utilisation, Xid
from whyqueued.views.site import Site

_GIB = 1 << 30
_STEP, _LENGTH = 3 * HOUR, 8 * DAY
_OUTAGE = (4 * DAY, 4.5 * DAY)
"""So long ago the bot was away, which shows as a gap."""
_IDLE_JOB = "tokenizer-sweep"
_FULL_NODE = "a100-2"


class SampleMetrics:
    def __init__(self, snapshot: Snapshot) -> None:
        self._nodes = snapshot.nodes
        self._pods = [pod for state in snapshot.nodes.values() for pod in state.pods]

    def check(self) -> bool:
        return True

    def utilisation(self, cluster: str, window: Window) -> Utilisation:
        gpu, cpu = {}, {}
        for pod in self._pods:
            share = 0.02 if pod.name.startswith(_IDLE_JOB) else Random(pod.name).uniform(0.4, 0.97)
            gpu[pod.namespace, pod.name] = share
            cpu[pod.namespace, pod.name] = share * pod.held["cpu"] / 2000
        return Utilisation(gpu, cpu)

    def disks(self, cluster: str, at: float) -> Disks:
        filesystems, written = [], {}
        for name, state in self._nodes.items():
            size = state.node.capacity["ephemeral-storage"]
            for pod in state.pods:
                gib = 1700 if name == _FULL_NODE else Random(pod.name).randrange(40, 900)
                written[pod.namespace, pod.name] = float(gib * _GIB)
            used = 120 * _GIB + sum(written[pod.namespace, pod.name] for pod in state.pods)
            filesystems.append(Filesystem((name,), "/", size, size - used))
        return Disks(filesystems, written)

    def xids(self, cluster: str, at: float) -> Sequence[Xid]:
        return [Xid(("h100-4",), "2", 31, new=False)]


def sample_usage(snapshot: Snapshot, config: Config, redis: Redis) -> Usage:
    history = History(redis, seconds(config.history.retention))
    site, now = Site(snapshot, config), snapshot.now
    journal, waiting, chance = _journal(site), waiting_in(site), Random(1)
    for age in range(_LENGTH, 0, -_STEP):
        if _OUTAGE[0] < age <= _OUTAGE[1]:
            continue
        # Before a job started, an earlier run of it may have had its place.
        then = now - age
        absent = [t for t in site.tasks if (t.holder.since or 0) > then and chance.random() < 0.35]
        earlier = snapshot.apply(delete=(pod for task in absent for pod in task.pods))
        second = one_second_of(
            Site(earlier, config), (w for w in waiting if (w.since or 0) < then + _STEP)
        )
        if age > 9 * HOUR:
            second.unavailable = dict.fromkeys(second.unavailable, 0)
        slot = Window(then, min(then + _STEP, now - seconds(config.history.interval)))
        history.record(snapshot.cluster, slot, second, lambda _: journal)
    ledger = Ledger(redis, config.history)
    with redis.pipeline(transaction=False) as writes:
        ledger.save(writes, past_jobs(snapshot, config))
        writes.execute()
    usage = Usage(SampleMetrics(snapshot), history, ledger)
    sample(usage, snapshot, config)
    return usage


def _journal(site: Site) -> Journal:
    now, work = site.snapshot.now, Sort("nlp", "user-b", WorkType.TRAINING, 8)
    fault = Fault(
        node="a100-1",
        place=site.places["a100-1"],
        problems=("lost devices", "XID 48 on GPU 5"),
        gpus_lost=1,
        gpus_unavailable=1,
        affected=(Affected("rlhf-warmup", replace(work, size=4), 4),),
        since=now - 3 * DAY,
        last_seen=now - 3 * DAY + 2 * HOUR,
        ended=True,
    )
    eviction = Eviction("sample", now - 21 * HOUR, _FULL_NODE, "rlhf-warmup-1", work, "disk")
    return Journal(began=now - _LENGTH, evictions=(eviction,), faults=(fault,))
