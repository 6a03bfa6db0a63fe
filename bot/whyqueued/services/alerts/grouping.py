"""Which message each newly due wait goes into: an open one, a new one, or a digest."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from whyqueued.services.alerts.records import Destination, Episode, Post, PostKind, State, digest
from whyqueued.services.alerts.routing import Route

JOIN_WITHIN = 24 * 3600
"""After this a message has scrolled away, so more work with its cause gets a new one."""

Due = tuple[Episode, Route]


def place(state: State, due: Iterable[Due], digest_over: int, now: float) -> dict[str, Post]:
    """The posts to add or change."""
    by_destination: dict[Destination, list[Due]] = defaultdict(list)
    for episode, route in sorted(due, key=lambda item: (item[0].since, item[0].id)):
        by_destination[route.to].append((episode, route))
    changed: dict[str, Post] = {}
    in_first_digest: set[str] = set()
    # Channels come first: a backlog that is in a channel's digest is not sent to owners too.
    for to, items in sorted(by_destination.items(), key=lambda item: item[0].kind):
        backlog = any(episode.workload.cluster not in state.clusters for episode, _ in items)
        if to.kind == "user" and (told := [i for i in items if i[0].id in in_first_digest]):
            unsent = replace(_new("digest", to, told, now), sent_at=now, ts="")
            changed[unsent.id] = unsent
            items = [item for item in items if item[0].id not in in_first_digest]
        for post in _posts_for(state, to, items, digest_over, backlog, now):
            changed[post.id] = post
            if backlog and to.kind == "channel" and len(post.episodes) > 1:
                in_first_digest.update(post.episodes)
    return changed


def _posts_for(
    state: State, to: Destination, items: list[Due], digest_over: int, backlog: bool, now: float
) -> list[Post]:
    here = [post for post in state.posts.values() if post.to == to]
    if items and (unsent := [p for p in here if p.kind == "digest" and p.sent_at is None]):
        return [_joined(unsent[0], items)]
    open_for = {
        episode.group: post
        for post in here
        if post.kind == "waiting"
        and (now < post.created + JOIN_WITHIN or post.id in state.acknowledged)
        for episode in state.waiting(post)
    }
    joining: dict[Post, list[Due]] = defaultdict(list)
    groups: dict[tuple[str, ...], list[Due]] = defaultdict(list)
    for item in items:
        group = item[0].group
        (joining[open_for[group]] if group in open_for else groups[group]).append(item)
    posts = [_joined(post, more) for post, more in joining.items()]
    if len(groups) > (1 if backlog else digest_over):
        everything = [item for group in groups.values() for item in group]
        return [*posts, _new("digest", to, everything, now)]
    return posts + [_new("waiting", to, group, now) for group in groups.values()]


def _new(kind: PostKind, to: Destination, items: list[Due], now: float) -> Post:
    return _joined(Post(id=digest(to, items[0][0].id), kind=kind, to=to, created=now), items)


def _joined(post: Post, items: list[Due]) -> Post:
    mentions = post.mentions
    if post.sent_at is None:  # An edit notifies nobody.
        mentions += tuple((episode.id, route.mention) for episode, route in items if route.mention)
    episodes = (*post.episodes, *(episode.id for episode, _ in items))
    return replace(post, episodes=episodes, mentions=mentions)
