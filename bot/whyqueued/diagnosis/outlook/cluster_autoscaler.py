"""The cluster autoscaler. Its events name no group that it refused, so its status fills that in."""

import re
from collections.abc import Sequence
from functools import partial

from whyqueued.diagnosis.outlook.node_groups import STATUS, node_groups, short_name
from whyqueued.diagnosis.outlook.signals import (
    ATTEMPTS,
    PATIENCE,
    MayScaleUp,
    NodeComing,
    ScaleUpRefused,
    Signal,
)
from whyqueued.model.findings import Quote
from whyqueued.model.pods import Pod
from whyqueued.model.records import Event, Ref
from whyqueued.model.snapshot import Snapshot

_NAME = "cluster autoscaler"
_TRIGGERED, _DECLINED, _FAILED = "TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp"
_ASKED = re.compile(r"\{(\S+) \d+->(\d{1,9}) \(max")
_CLUSTER_LIMIT = re.compile(r"max (cluster|total)|exceeded quota", re.IGNORECASE)

_refused = partial(ScaleUpRefused, autoscaler=_NAME)


def signal(pod: Pod, snapshot: Snapshot) -> Signal | None:
    events = [e for e in snapshot.events_about(pod) if e.reason in (_TRIGGERED, _DECLINED, _FAILED)]
    if not events:
        return _from_zero(snapshot)
    latest = events[-1]
    if latest.reason == _TRIGGERED:
        found = _triggered(latest, snapshot)
        return _unless_failing(found, events, snapshot) if isinstance(found, NodeComing) else found
    if latest.reason == _FAILED or "backoff" in latest.message:
        failures = [each for each in events if each.reason == _FAILED]
        asked = {name for each in events for name in _asked(each)}
        return _failing(snapshot, sorted(asked), (failures or events)[-1])
    if "max node group size" in latest.message:
        full = (name for name, g in node_groups(snapshot).items() if g.target >= g.maximum)
        return _refused(obstacle="maximum", groups=tuple(full), said=_quote(latest))
    limited = _CLUSTER_LIMIT.search(latest.message)
    return _refused(obstacle="limit" if limited else "no_match", said=_quote(latest))


def _unless_failing(coming: NodeComing, events: Sequence[Event], snapshot: Snapshot) -> Signal:
    """It tries again after each failure, so the time counts from its first attempt."""
    first = min(each.first for each in events)
    failures = [each for each in events if each.reason == _FAILED]
    failures = failures or _cloud_errors(snapshot, coming.groups, since=first)
    if sum(each.count for each in failures) >= ATTEMPTS:
        own = failures[-1] if failures[-1].reason == _FAILED else None
        return _failing(snapshot, coming.groups, own)
    groups = node_groups(snapshot)
    tries = sum(each.count for each in events if each.reason == _TRIGGERED)
    none_came = not any(groups[name].ready for name in coming.groups if name in groups)
    if tries > ATTEMPTS and none_came and snapshot.now - first > PATIENCE * ATTEMPTS:
        return _refused(obstacle="never_joins", groups=coming.groups, would_hold=True)
    return coming


def _asked(event: Event) -> dict[str, int]:
    """The groups that it grew, and to what size."""
    return {short_name(group): int(size) for group, size in _ASKED.findall(event.message)}


def _triggered(event: Event, snapshot: Snapshot) -> Signal | None:
    asked = _asked(event)
    groups = node_groups(snapshot)
    known = {name: groups[name] for name in asked if name in groups}
    if known and all(each.ready >= asked[name] for name, each in known.items()):
        # The nodes came, and the pod still waits.
        return None
    refused = _cloud_errors(snapshot, list(asked), since=event.last)
    states = {each.scale_up for each in known.values()}
    if "InProgress" not in states and (refused or "Backoff" in states):
        return _failing(snapshot, list(asked), None)
    overdue = snapshot.now - event.last > PATIENCE and "InProgress" not in states
    return NodeComing(autoscaler=_NAME, groups=tuple(asked), asked_at=event.last, overdue=overdue)


def _failing(snapshot: Snapshot, asked: Sequence[str], event: Event | None) -> ScaleUpRefused:
    """A group is passed over for its backoff before it is tried, so only `asked` surely fit."""
    groups = node_groups(snapshot)
    backing_off = [name for name, each in groups.items() if each.scale_up == "Backoff"]
    names = [name for name in asked if name in backing_off] or list(asked) or backing_off
    errors = [
        *(_of_group(n, groups[n].error) for n in names if n in groups and groups[n].error),
        *(_of_group(n, e.message) for n in names for e in _cloud_errors(snapshot, [n])[-1:]),
    ]
    failed = event is not None and event.reason == _FAILED
    empty = any(name in groups and not groups[name].ready for name in names)
    return _refused(
        obstacle="cloud" if errors or failed else "backoff",
        groups=tuple(names),
        said=errors[0] if errors else _quote(event) if event else None,
        would_hold=bool(asked) or failed or empty,
    )


def _from_zero(snapshot: Snapshot) -> Signal | None:
    empty = [
        name for name, each in node_groups(snapshot).items() if each.maximum and not each.ready
    ]
    return MayScaleUp(autoscaler=_NAME, groups=tuple(empty)) if empty else None


def _cloud_errors(snapshot: Snapshot, groups: Sequence[str], since: float = 0.0) -> list[Event]:
    return [
        event
        for event in snapshot.events_about(STATUS)
        if event.reason in ("FailedToScaleUpGroup", "ScaleUpFailed", "ScaleUpTimedOut")
        and event.last >= since
        and not {short_name(word.rstrip(":,")) for word in event.message.split()}.isdisjoint(groups)
    ]


def _of_group(name: str, text: str) -> Quote:
    """It is written in the autoscaler's namespace, but concerns nodes, which all may see."""
    return Quote(Ref("NodeGroup", "", name), text)


def _quote(event: Event) -> Quote:
    return Quote(event.about, event.message, event.reason, event.last, event.count)
