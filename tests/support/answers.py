"""Worded answers for a made-up cluster, through the same service that Slack uses."""

import msgspec

from tests.support.builders import cluster
from whyqueued.access.audience import EVERYTHING
from whyqueued.config.root import Config
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.diagnosis.simulation.drafts import draft_case
from whyqueued.model.insights import Insights
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.explain import Explainer, FixedSource


def explainer_for(*objects, history=(), config=None, **settings):
    """`objects` are manifests, lists of them, or one snapshot. `history` holds `JobRecord`s."""
    is_snapshot = len(objects) == 1 and isinstance(objects[0], Snapshot)
    snapshot = objects[0] if is_snapshot else cluster(*objects)
    insights = Insights(history=tuple(history))
    return Explainer(
        [FixedSource(snapshot)], config or msgspec.convert(settings, Config), lambda _: insights
    )


def ask(about, *objects, audience=EVERYTHING, **more):
    """`about` is a name as people type it, or a manifest, which then joins the objects."""
    if isinstance(about, str):
        return explainer_for(*objects, **more).explain(Query.parse(about), audience, nodes=True)
    query = Query(about["metadata"]["name"], about["kind"], about["metadata"]["namespace"])
    return explainer_for(about, *objects, **more).explain(query, audience, nodes=True)


def check(draft, *objects, audience=EVERYTHING, **more):
    """The answer for a manifest that has not been submitted."""
    service = explainer_for(*objects, **more)
    (top,), (snapshot,) = cluster(draft).records(), service.snapshots(EVERYTHING)[0]
    return service.answer(draft_case(snapshot, top, service.config), audience)


def text_of(answer):
    return msgspec.json.encode(answer).decode()


def causes(answer):
    return [each.cause for each in answer.findings]


def findings_text(answer):
    return " ".join(f"{each.headline} {each.detail} {each.advice}" for each in answer.findings)


def fixes_text(answer):
    return " | ".join(each.summary for each in answer.fixes)
