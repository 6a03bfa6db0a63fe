"""The one tracker of waits: when an episode begins, changes its cause and ends."""

from collections.abc import Iterable

from msgspec.structs import replace

from whyqueued.model.answer import Answer
from whyqueued.model.causes import Cause
from whyqueued.model.history import Category, Stretch
from whyqueued.services.alerts.records import Episode, Reason, Sighting, State, Wait, Workload

REOPEN_WITHIN = 15 * 60
"""Work that waits again this soon after starting, as in a crash loop, is the same episode."""
# Sweeps that are more intervals apart than this leave a gap, whose cause nobody saw.
_GAP_AFTER = 10
_MOST_STRETCHES = 40


def begin(wait: Wait, not_before: float = 0) -> Episode:
    since = max(wait.since, not_before)
    return Episode(
        workload=wait.workload,
        since=since,
        reason=wait.reason,
        verdict_since=since,
        owner=wait.owner,
    )


def begin_from(answer: Answer) -> Episode:
    """For a subscription to work that no sweep may have seen yet."""
    about, reason = answer.workload, Reason(answer.cause, answer.verdict, "", answer.never)
    since = about.waiting_since or about.created or answer.as_of
    return begin(Wait(workload=Workload.of(answer), since=since, reason=reason, owner=about.owner))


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
        waiting = _still_waiting(current.get(workload), wait, now)
        last_seen = max(state.clusters.get(workload.cluster, 0), waiting.since)
        waiting = _with_cause(waiting, wait, last_seen, _GAP_AFTER * interval, now)
        current[workload] = replace(
            waiting, pool=wait.pool, queue=wait.queue, forecast=waiting.forecast or wait.forecast
        )
    for workload, ending in seen.endings.items():
        episode = current.get(workload)
        if episode is None or episode.outcome:
            continue
        # Watches of different kinds run apart, so one glimpse may be half of a change.
        if episode.glimpsed is None:
            # After an outage, the pods know better than the clock when the wait ended.
            last_seen = max(state.clusters.get(workload.cluster, 0), episode.since)
            left_at = min(max(ending.at or now, last_seen), now)
            if left_at - last_seen > _GAP_AFTER * interval:
                episode = _with_stretch(episode, Cause.UNKNOWN, Category.UNKNOWN, last_seen)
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


def _with_cause(episode: Episode, wait: Wait, last_seen: float, gap: float, now: float) -> Episode:
    cause, last = wait.reason.cause, episode.stretches[-1:]
    if cause is Cause.STARTING or [(s.cause, s.category) for s in last] == [(cause, wait.category)]:
        return episode
    unseen_since = last_seen if last else episode.since
    if now - unseen_since <= gap:
        return _with_stretch(episode, cause, wait.category, now if last else episode.since)
    episode = _with_stretch(episode, Cause.UNKNOWN, Category.UNKNOWN, unseen_since)
    return _with_stretch(episode, cause, wait.category, now)


def _with_stretch(episode: Episode, cause: Cause, category: Category, start: float) -> Episode:
    stretches = [*episode.stretches, Stretch(cause, start, start, category)]
    if len(stretches) > _MOST_STRETCHES:
        # A cause that flaps: the shortest stretch goes to the one before it.
        inner = range(1, len(stretches) - 1)
        del stretches[min(inner, key=lambda n: stretches[n + 1].start - stretches[n].start)]
    return replace(episode, stretches=tuple(stretches))


def _newest(episodes: Iterable[Episode]) -> dict[Workload, Episode]:
    return {episode.workload: episode for episode in sorted(episodes, key=lambda e: e.since)}
