"""Whole queues: their quota, who is in line and why, and who holds the quota."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.access.audience import Audience
from whyqueued.access.filter import restrict
from whyqueued.diagnosis.pipeline import case_of
from whyqueued.diagnosis.queues import overviews
from whyqueued.diagnosis.queues.overview import Overview, Place
from whyqueued.errors import UserError
from whyqueued.model.snapshot import Snapshot
from whyqueued.render.phrases import Worded
from whyqueued.render.templates import wording
from whyqueued.services.explain import Explainer

_TEMPLATE = "queue/overview.j2"
_KINDS = ("ClusterQueue", "LocalQueue", "Workload", "Queue", "PodGroup")


class Section(NamedTuple):
    title: str
    lines: list[str]


class QueueAnswer(NamedTuple):
    queues: list[Overview]
    sections: list[Section]
    """One for each queue, or one that says that there is none."""
    unread: list[str]


def queue_answer(
    explainer: Explainer,
    audience: Audience,
    name: str | None,
    namespace: str | None,
    most: int | None = 10,
) -> QueueAnswer:
    """`most` limits how many of a queue's entries are explained and worded."""
    words = wording(explainer.config.templates)
    snapshots, gaps = explainer.snapshots(audience)
    queues, sections = [], []
    for snapshot in snapshots:
        gaps += (each for each in snapshot.unread if each.ref is None and each.kind in _KINDS)
        found = overviews(snapshot, explainer.config, name, _within(snapshot, audience, namespace))
        for seen in restrict(found, audience, snapshot).value:
            line = [_explained(explainer, audience, snapshot, each) for each in seen.line[:most]]
            line += seen.line[len(line) :]
            line = [replace(p, priority=None) if p.work.ref.hidden else p for p in line]
            queue = replace(seen, cluster=snapshot.cluster, line=tuple(line))
            context = {"q": queue, "now": snapshot.now, "most": most, "several": len(snapshots) > 1}
            title = " ".join(words.block(_TEMPLATE, "title", **context))
            lines = words.block(
                _TEMPLATE,
                "lines",
                reasons=[Worded(each.reason or "") for each in line[:most]],
                stale_since=snapshot.stale_since,
                **context,
            )
            queues.append(queue)
            sections.append(Section(title, lines))
    unread = words.block(_TEMPLATE, "unread", gaps=gaps)
    if not queues:
        title, *lines = words.block(_TEMPLATE, "none", name=name, namespace=namespace)
        if name:
            raise UserError(" ".join([title, *unread]))
        sections.append(Section(title, lines))
    sections[-1].lines.extend(unread)
    return QueueAnswer(queues, sections, unread)


def _within(
    snapshot: Snapshot, audience: Audience, namespace: str | None
) -> Callable[[str], bool] | None:
    if namespace is None and audience.sees_all(snapshot.cluster):
        return None
    return lambda each: namespace in (None, each) and audience.sees(snapshot.cluster, each)


def _explained(explainer: Explainer, audience: Audience, snapshot: Snapshot, place: Place) -> Place:
    top = snapshot.resolve(place.member) if place.member and not place.member.hidden else None
    if top is None:
        return place
    answer = explainer.answer(case_of(snapshot, top, explainer.config), audience, brief=True)
    return replace(
        place,
        cause=answer.cause,
        reason=answer.findings[0].headline,
        schedulable_replicas=answer.schedulable_replicas,
    )
