"""When a waiting episode begins, changes and ends."""

from collections.abc import Iterable

from msgspec.structs import replace

from whyqueued.services.alerts.records import Episode, Sighting, State, Wait, Workload

REOPEN_WITHIN = 15 * 60
"""Work that waits again this soon after starting, as in a crash loop, is the same episode."""


def begin(wait: Wait, not_before: float = 0) -> Episode:
    since = max(wait.since, not_before)
    return Episode(
        workload=wait.workload,
        since=since,
        reason=wait.reason,
        verdict_since=since,
        owner=wait.owner,
    )


def latest(state: State) -> dict[Workload, Episode]:
    """Each workload's newest episode, counting those known only from a subscription."""
    subscribed = (subscription.episode for subscription in state.subscriptions.values())
    found = _newest(state.episodes.values())
    for episode in subscribed:
        known = found.get(episode.workload)
        if known is None or (known.outcome and episode.since > (known.left_at or 0)):
            found[episode.workload] = episode
    return found


def settled(episode: Episode, now: float) -> bool:
    return episode.outcome is not None and now > (episode.left_at or 0) + REOPEN_WITHIN


def track(state: State, seen: Sighting, interval: float, now: float) -> dict[str, Episode]:
    current = latest(state)
    for workload, wait in seen.waits.items():
        current[workload] = _still_waiting(current.get(workload), wait, now)
    for workload, ending in seen.endings.items():
        episode = current.get(workload)
        if episode is None or episode.outcome:
            continue
        # Watches of different kinds run apart, so one glimpse may be half of a change.
        if episode.glimpsed is None:
            # After an outage, the pods know better than the clock when the wait ended.
            last_seen = max(state.clusters.get(workload.cluster, 0), episode.since)
            left_at = min(max(ending.at or now, last_seen), now)
            current[workload] = replace(episode, left_at=left_at, glimpsed=now)
        elif now >= episode.glimpsed + interval:
            current[workload] = replace(episode, outcome=ending.outcome)
    return state.episodes | {episode.id: episode for episode in current.values()}


def _still_waiting(episode: Episode | None, wait: Wait, now: float) -> Episode:
    if episode is None:
        return begin(wait)
    if settled(episode, now):
        return begin(wait, not_before=now)
    same_verdict = episode.reason.verdict == wait.reason.verdict
    return replace(
        episode,
        reason=wait.reason,
        owner=wait.owner,
        verdict_since=episode.verdict_since if same_verdict else now,
        left_at=None,
        glimpsed=None,
        outcome=None,
    )


def _newest(episodes: Iterable[Episode]) -> dict[Workload, Episode]:
    return {episode.workload: episode for episode in sorted(episodes, key=lambda e: e.since)}
