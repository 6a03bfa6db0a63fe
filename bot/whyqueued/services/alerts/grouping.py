"""Which message each newly due wait goes into: an open one, a new one, or a digest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from whyqueued.services.alerts.due import Due
from whyqueued.services.alerts.records import Destination, Post, PostKind, State, digest

JOIN_WITHIN = 24 * 3600
"""After this a message has scrolled away, so more work with its cause gets a new one."""


def place(state: State, due: Iterable[Due], digest_over: int, now: float) -> Iterator[Post]:
    """The posts to add or change."""
    by_destination: dict[Destination, list[Due]] = defaultdict(list)
    for item in sorted(due, key=lambda item: (item.episode.since, item.episode.workload.ref)):
        by_destination[item.to].append(item)
    for to, items in by_destination.items():
        backlog = any(item.episode.backlog for item in items)
        yield from _posts_for(state, to, items, 1 if backlog else digest_over, now)


def _posts_for(
    state: State, to: Destination, items: list[Due], digest_over: int, now: float
) -> list[Post]:
    here = [post for post in state.posts.values() if post.to == to]
    if unsent := [post for post in here if post.kind == "digest" and post.sent_at is None]:
        return [_joined(unsent[0], items)]
    open_for = {
        episode.group: post.id
        for post in here
        if post.kind == "waiting" and post.ts != ""
        if now < post.created + JOIN_WITHIN or post.id in state.acknowledged
        for episode in state.waiting(post)
    }
    joining: dict[str, list[Due]] = defaultdict(list)
    groups: dict[tuple[str, ...], list[Due]] = defaultdict(list)
    for item in items:
        group = item.episode.group
        (joining[open_for[group]] if group in open_for else groups[group]).append(item)
    posts = [_joined(state.posts[post], more) for post, more in joining.items()]
    if len(groups) > digest_over:
        everything = [item for group in groups.values() for item in group]
        return [*posts, _new("digest", to, everything, now)]
    return posts + [_new("waiting", to, group, now) for group in groups.values()]


def _new(kind: PostKind, to: Destination, items: list[Due], now: float) -> Post:
    return _joined(Post(id=digest(to, items[0].episode.id), kind=kind, to=to, created=now), items)


def _joined(post: Post, items: list[Due]) -> Post:
    mentions = post.mentions
    if post.sent_at is None:  # An edit notifies nobody.
        mentions += tuple((item.episode.id, item.mention) for item in items if item.mention)
    episodes = (*post.episodes, *(item.episode.id for item in items))
    return replace(post, episodes=episodes, mentions=mentions)
