"""Worded answers for a made-up cluster, through the same service that Slack uses."""

import msgspec

from tests.support.builders import cluster
from whyqueued.access.audience import EVERYTHING
from whyqueued.config.root import Config
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.services.explain import Explainer, FixedSource


def explainer(*objects, **config):
    return Explainer([FixedSource(cluster(*objects))], msgspec.convert(config, Config))


def ask(name, *objects, audience=EVERYTHING, **config):
    return explainer(*objects, **config).explain(Query.parse(name), audience, nodes=True)


def text_of(answer):
    return msgspec.json.encode(answer).decode()


def causes(answer):
    return [each.cause for each in answer.findings]
