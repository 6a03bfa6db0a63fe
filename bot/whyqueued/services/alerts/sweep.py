"""One round of auto-posts, by whichever replica takes the lease."""

from collections.abc import Callable

from redis import Redis

from whyqueued.adapters.lease import Lease
from whyqueued.config.section import seconds
from whyqueued.services.alerts import episodes, observe, warnings
from whyqueued.services.alerts.decide import decide
from whyqueued.services.alerts.records import State
from whyqueued.services.alerts.routing import Reach
from whyqueued.services.alerts.store import Store
from whyqueued.services.explain import Explainer

Deliver = Callable[[Explainer, State, Lease], None]
"""Gets the clusters as they were when the posts were planned, so that the two agree."""


def sweep(redis: Redis, live: Explainer, reach: Reach, deliver: Deliver, now: float) -> None:
    store, config = Store(redis), live.config.alerts
    lease = store.lease(seconds(config.send_timeout))
    with lease.attempt() as held:
        if not held:
            return
        before = store.load()
        followed = [each.workload for each in episodes.latest(before).values() if not each.outcome]
        explainer = observe.pinned(live)
        after = decide(before, observe.observe(explainer, followed, now), config, reach, now)
        store.save(lease, before, after)
        warnings.keep(redis, explainer, episodes.latest(after).values(), now)
        deliver(explainer, after, lease)
