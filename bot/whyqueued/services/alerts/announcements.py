"""Posts that are about no single wait, and are sent once: orders, idle GPUs, the week."""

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
WEEKLY_LATE_BY = 86400
"""A week whose post could not be sent within so long is skipped."""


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


def weekly(state: State, config: AlertsConfig, now: float) -> Iterator[Post]:
    for each in config.weekly:
        to, due = Destination("channel", each.channel), round(each.last_due(now))
        post = Post(id=digest("weekly", to, due), kind="weekly", to=to, created=due)
        if post.id not in state.posts and now < due + WEEKLY_LATE_BY:
            yield post
