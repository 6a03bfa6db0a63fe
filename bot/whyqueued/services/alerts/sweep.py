"""One round of the ledger and auto-posts, by whichever replica takes the lease."""

from collections.abc import Callable

from redis import Redis

from whyqueued.access.audience import EVERYTHING
from whyqueued.adapters.lease import Lease
from whyqueued.config.section import seconds
from whyqueued.services.alerts import episodes, last_sweep, observe, warnings
from whyqueued.services.alerts.decide import decide
from whyqueued.services.alerts.records import State
from whyqueued.services.alerts.routing import Reach
from whyqueued.services.alerts.store import Store
from whyqueued.services.explain import Explainer
from whyqueued.services.ledger.recorder import Recorder

Deliver = Callable[[Explainer, State, Lease], None]
"""Gets the clusters as they were when the posts were planned, so that the two agree."""


def sweep(
    redis: Redis, live: Explainer, recorder: Recorder, reach: Reach, deliver: Deliver, now: float
) -> None:
    store, config = Store(redis), live.config.alerts
    lease = store.lease(seconds(config.send_timeout))
    with lease.attempt() as held:
        if not held:
            return
        before = store.load()
        followed = [each.workload for each in episodes.latest(before).values() if not each.outcome]
        with recorder.changes() as changes:
            explainer = observe.pinned(live)
            after = decide(before, observe.observe(explainer, followed, now), config, reach, now)
            # First, so that a replica which dies in between leaves the same work to the next.
            for snapshot in explainer.snapshots(EVERYTHING)[0]:
                recorder.record(lease, snapshot, live.config, changes, (before, after))
        store.save(lease, before, after)
        warnings.keep(redis, explainer, episodes.latest(after).values(), now)
        deliver(explainer, after, lease)
        last_sweep.record(redis)
