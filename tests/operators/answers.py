"""The whole answer for the first of some objects."""

from tests.support.builders import cluster
from whyqueued.access.audience import EVERYTHING
from whyqueued.config.root import Config
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.services.explain import Explainer, FixedSource


def explainer_of(snapshot, config=None):
    return Explainer([FixedSource(snapshot)], config or Config())


def query_for(written):
    meta = written["metadata"]
    return Query(meta["name"], written["kind"], meta["namespace"])


def answer_for(top, *objects, audience=EVERYTHING):
    return explainer_of(cluster(top, *objects)).explain(query_for(top), audience)


def causes(answer):
    return [each.cause.value for each in answer.findings]


def said(answer):
    return " ".join(f"{each.headline} {each.detail} {each.advice}" for each in answer.findings)
