"""Asks as the product does, so that every test also words its answer."""

from tests.support.builders import NAMESPACE, cluster
from whyqueued.access.audience import EVERYTHING
from whyqueued.config.root import Config
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.diagnosis.simulation.drafts import draft_case
from whyqueued.services.explain import Explainer, FixedSource


def flat(objects):
    for each in objects:
        yield from flat(each) if isinstance(each, list) else [each]


def explainer(*objects):
    return Explainer([FixedSource(cluster(*flat(objects)))], Config())


def explain(*objects, name="train", audience=EVERYTHING):
    return explainer(*objects).explain(Query.parse(name, NAMESPACE), audience)


def check(draft, *objects):
    (top,) = cluster(draft).records()
    case = draft_case(cluster(*flat(objects)), top, Config())
    return explainer(*objects).answer(case, EVERYTHING)


def causes(answer):
    return [each.cause for each in answer.findings]


def fixes(answer):
    return " | ".join(each.summary for each in answer.fixes)


def words(answer):
    return " ".join(f"{each.headline} {each.detail} {each.advice}" for each in answer.findings)
