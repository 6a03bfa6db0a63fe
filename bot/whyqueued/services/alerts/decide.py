"""The next state, from the last one, what was seen, and the time. Nothing is sent here."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from whyqueued.config.alerts import AlertsConfig
from whyqueued.config.section import seconds
from whyqueued.services.alerts import announcements, due, episodes, grouping, routing
from whyqueued.services.alerts.records import (
    Destination,
    Episode,
    Post,
    PostKind,
    Sighting,
    State,
    Subscription,
    digest,
)

# Slack has refused or a cluster has been away for this long, so the news is no longer news.
_GIVE_UP_AFTER = 7 * 86400


def decide(
    state: State, seen: Sighting, config: AlertsConfig, reach: routing.Reach, now: float
) -> State:
    state = _forget_lost_clusters(state, seen, now)
    state = replace(state, episodes=episodes.track(state, seen, seconds(config.interval), now))
    state = _forget(state, now)
    state = _notify_subscribers(state, now)
    state = _end_snoozes(state, now)
    state = due.mark_backlog(state, seen, config, now)
    for find in (due.for_channels, due.for_owners):
        news = find(state, seen, config, reach, now)
        state = _with_posts(state, grouping.place(state, news, config.digest_over, now))
    state = _with_posts(state, announcements.orders(state, seen, config, now))
    state = _with_posts(state, announcements.idle_notes(state, seen, reach, now))
    state = _with_posts(state, announcements.weekly(state, config, now))
    return replace(state, clusters=state.clusters | dict.fromkeys(seen.clusters, now))


def _with_posts(state: State, posts: Iterable[Post]) -> State:
    return replace(state, posts=state.posts | {post.id: post for post in posts})


def _notify_subscribers(state: State, now: float) -> State:
    """Of like jobs they hear when the first starts and when the last has, and of any failure."""
    current = episodes.latest(state)
    sweeps: dict[tuple[object, ...], list[Subscription]] = defaultdict(list)
    for subscription in state.subscriptions.values():
        sweeps[subscription.user, *subscription.episode.sweep].append(subscription)
    news: dict[str, list[Episode]] = defaultdict(list)
    still_waiting: Counter[str] = Counter()
    remaining = {}
    for alike in sweeps.values():
        user, followed = alike[0].user, [current[each.episode.workload] for each in alike]
        ended = [each for each in followed if each.outcome]
        left, told = len(followed) - len(ended), any(each.told_of_first for each in alike)
        if left and told:
            ended = [each for each in ended if each.outcome == "exited"]
        if ended:
            news[user] += ended
            still_waiting[user] += left
        for subscription, episode in zip(alike, followed, strict=True):
            if episode not in ended:
                remaining[subscription.id] = replace(
                    subscription, told_of_first=told or bool(ended)
                )
    notices = [
        replace(
            _notice("ended", user, tuple(each.id for each in ended), now),
            still_waiting=still_waiting[user],
        )
        for user, ended in news.items()
    ]
    return _with_posts(replace(state, subscriptions=remaining), notices)


def _end_snoozes(state: State, now: float) -> State:
    posts, remaining = dict(state.posts), {}
    for post, snooze in state.snoozes.items():
        if now < snooze.until:
            remaining[post] = snooze
        elif waiting := tuple(episode.id for episode in state.waiting(posts[post])):
            reminder = _notice("reminder", snooze.user, waiting, now)
            posts[reminder.id] = reminder
    return replace(state, posts=posts, snoozes=remaining)


def _notice(kind: PostKind, user: str, members: tuple[str, ...], now: float) -> Post:
    to = Destination("user", user)
    return Post(id=digest(kind, to, members, now), kind=kind, to=to, created=now, episodes=members)


def _forget_lost_clusters(state: State, seen: Sighting, now: float) -> State:
    """By time, not by the configuration: during a rollout, replicas disagree about that."""
    away = {name for name, swept in state.clusters.items() if now > swept + _GIVE_UP_AFTER}
    lost = away - seen.clusters
    return replace(
        state,
        episodes={
            k: each for k, each in state.episodes.items() if each.workload.cluster not in lost
        },
        subscriptions={
            k: each
            for k, each in state.subscriptions.items()
            if each.episode.workload.cluster not in lost
        },
        clusters={name: at for name, at in state.clusters.items() if name not in lost},
        rules={name: rules for name, rules in state.rules.items() if name not in lost},
    )


def _forget(state: State, now: float) -> State:
    posts = {post.id: post for post in state.posts.values() if _needed(state, post, now)}
    in_posts = {episode for post in posts.values() for episode in post.episodes}
    in_use = {subscription.episode.workload for subscription in state.subscriptions.values()}
    return replace(
        state,
        posts=posts,
        episodes={
            entry: episode
            for entry, episode in state.episodes.items()
            if entry in in_posts or episode.workload in in_use or not episodes.settled(episode, now)
        },
        snoozes={post: snooze for post, snooze in state.snoozes.items() if post in posts},
        acknowledged={post: user for post, user in state.acknowledged.items() if post in posts},
    )


def _needed(state: State, post: Post, now: float) -> bool:
    if post.kind == "orders":
        return any(order.expires > now for order in post.orders)
    if post.kind == "weekly":
        # Twice as long, so that a replica whose clock is behind does not plan it again.
        return now < post.created + 2 * announcements.WEEKLY_LATE_BY
    if post.kind == "idle":
        return post.sent_at is not None and now < post.created + announcements.IDLE_NOTE_ONCE_IN
    if not post.follows_waits:
        return post.ts is None and now < post.created + _GIVE_UP_AFTER
    if post.sent_at is None:
        # Unsent posts are planned afresh, so a pile left by a Slack outage becomes a digest.
        return post.kind == "digest" and bool(state.waiting(post))
    behind = post.ts != "" and (post.ts is None or post.shown != state.revision(post))
    horizon = now - _GIVE_UP_AFTER if behind else now
    return not all(episodes.settled(episode, horizon) for episode in state.members(post))
