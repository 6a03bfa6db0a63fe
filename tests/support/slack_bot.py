"""The whole Slack app in this process, attached to the Slack stand-in."""

import io
import json

from whyqueued.adapters.redis import in_memory
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.audit import Audit
from whyqueued.services.explain import Explainer, FixedSource
from whyqueued.slack.app import FEATURES, create_app
from whyqueued.slack.delivery import Delivery
from whyqueued.slack.deps import Deps


class Bot(Deps):
    def __init__(self, slack, sources, config, redis, reviewers):
        self._audited = io.StringIO()
        sources = [FixedSource(each) if isinstance(each, Snapshot) else each for each in sources]
        explainer, delivery = Explainer(sources, config), Delivery(slack.client())
        super().__init__(config, explainer, redis, delivery, Audit(self._audited), reviewers)

    def audit_lines(self):
        return [json.loads(line) for line in self._audited.getvalue().splitlines()]


def serve_in_process(slack, sources, config, redis=None, *, reviewers=(), features=FEATURES):
    """`sources` are Snapshots or Sources. Background steps run only when a test calls them."""
    bot = Bot(slack, sources, config, redis or in_memory(), reviewers)
    slack.attach(create_app(bot, slack.signing_secret, features))
    return bot
