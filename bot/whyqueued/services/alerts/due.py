"""Which waits a channel or an owner should now be told of, and has not been."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.config.alerts import AlertsConfig
from whyqueued.services.alerts import episodes
from whyqueued.services.alerts.records import Destination, Episode, Sighting, State, digest
from whyqueued.services.alerts.routing import Reach, Route, routes


class Due(NamedTuple):
    episode: Episode
    to: Destination
    mention: str | None = None


def mark_backlog(state: State, seen: Sighting, config: AlertsConfig, now: float) -> State:
    """Whatever is due at a cluster's first sweep under these rules is old news."""
    rules = digest(config.rules, config.on_call)
    backlog = {
        episode.id: replace(episode, backlog=True)
        for episode, _ in _routed(state, seen, config, now)
        if state.rules.get(episode.workload.cluster) != rules
    }
    swept = dict.fromkeys(seen.clusters, rules)
    return replace(state, episodes=state.episodes | backlog, rules=state.rules | swept)


def for_channels(
    state: State, seen: Sighting, config: AlertsConfig, reach: Reach, now: float
) -> Iterator[Due]:
    posts = [post for post in state.posts.values() if post.follows_waits]
    told = {(post.to.id, episode) for post in posts for episode in post.episodes}
    for episode, route in _routed(state, seen, config, now):
        if route.channel is None or (route.channel, episode.id) in told:
            continue
        if reach.may_see(to := Destination("channel", route.channel), episode.workload):
            told.add((route.channel, episode.id))
            owner = reach.user_of(episode.owner) if route.ping_owner and episode.owner else None
            yield Due(episode, to, route.mention or owner)


def for_owners(
    state: State, seen: Sighting, config: AlertsConfig, reach: Reach, now: float
) -> Iterator[Due]:
    """A backlog that a channel has in one message is not sent to each owner as well."""
    posts = [post for post in state.posts.values() if post.follows_waits]
    told = {episode for post in posts if post.to.kind == "user" for episode in post.episodes}
    summed_up = {episode for post in posts if len(post.episodes) > 1 for episode in post.episodes}
    for episode, route in _routed(state, seen, config, now):
        if route.channel or episode.id in told or (episode.backlog and episode.id in summed_up):
            continue
        user = episode.owner and reach.user_of(episode.owner)
        if user and reach.may_see(to := Destination("user", user), episode.workload):
            yield Due(episode, to)


def _routed(
    state: State, seen: Sighting, config: AlertsConfig, now: float
) -> Iterator[tuple[Episode, Route]]:
    snoozed = {episode for post in state.snoozes for episode in state.posts[post].episodes}
    current = episodes.latest(state)
    for workload, wait in seen.waits.items():
        episode = current[workload]
        if episode.id not in snoozed:
            yield from ((episode, route) for route in routes(episode, wait, config, now))
