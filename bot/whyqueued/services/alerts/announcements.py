"""Posts that are about no single wait, and are sent once: expiring orders and idle GPUs."""

from collections import defaultdict
from collections.abc import Iterator

from whyqueued.config.alerts import AlertsConfig
from whyqueued.services.alerts import routing
from whyqueued.services.alerts.records import (
    Destination,
    ExpiringOrder,
    IdleWork,
    Post,
    Sighting,
    State,
    digest,
)

IDLE_NOTE_ONCE_IN = 30 * 86400


def orders(state: State, seen: Sighting, config: AlertsConfig, now: float) -> Iterator[Post]:
    told = {(p.to.id, o.pool, o.name, o.expires) for p in state.posts.values() for o in p.orders}
    news: dict[Destination, list[ExpiringOrder]] = defaultdict(list)
    for order in dict.fromkeys(seen.expiring):
        for channel in routing.order_channels(order, config):
            if (channel, order.pool, order.name, order.expires) not in told:
                news[Destination("channel", channel)].append(order)
    for to, due in news.items():
        yield Post(id=digest(to, due), kind="orders", to=to, created=now, orders=tuple(due))


def idle_notes(state: State, seen: Sighting, reach: routing.Reach, now: float) -> Iterator[Post]:
    told = {work.workload for post in state.posts.values() for work in post.idle}
    news: dict[Destination, list[IdleWork]] = defaultdict(list)
    for work in seen.idle:
        if work.workload not in told and (user := reach.user_of(work.owner)):
            told.add(work.workload)
            if reach.may_see(to := Destination("user", user), work.workload):
                news[to].append(work)
    for to, idle in news.items():
        yield Post(id=digest(to, idle, now), kind="idle", to=to, created=now, idle=tuple(idle))
