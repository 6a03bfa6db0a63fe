"""What every Slack feature is given."""

import threading
from collections.abc import Callable, Sequence

from redis import Redis

from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.config.root import Config
from whyqueued.config.section import seconds
from whyqueued.model.answer import Answer
from whyqueued.services.audiences import Audiences
from whyqueued.services.audit import Audit
from whyqueued.services.cache import AnswerCache
from whyqueued.services.explain import Explainer
from whyqueued.services.ledger.recorder import Recorder
from whyqueued.services.notices import say
from whyqueued.services.rbac import Reviewable
from whyqueued.services.usage.connect import usage_of
from whyqueued.slack.blocks import Block
from whyqueued.slack.delivery import Delivery
from whyqueued.slack.directory import SlackDirectory
from whyqueued.slack.loops import Loops
from whyqueued.slack.replies import Replies
from whyqueued.slack.request import Request
from whyqueued.slack.router import Router
from whyqueued.slack.target import Target


class Deps:
    def __init__(
        self,
        config: Config,
        explainer: Explainer,
        redis: Redis,
        slack: Delivery,
        audit: Audit,
        reviewers: Sequence[Reviewable] = (),
    ) -> None:
        self.config = config
        """Replaced when the file changes, so read pool policy and `access` from here each time."""
        self.explainer, self.redis, self.slack, self.audit = explainer, redis, slack, audit
        self.audiences = Audiences(config.access, SlackDirectory(slack), reviewers)
        self.router = Router(config.slack, slack, redis, self.audiences, audit)
        say.override_from(config.templates)
        self.replies = Replies(config.templates, config.links)
        self.usage = usage_of(config, redis)
        self.recorder = Recorder(redis, config.history)
        self.reply_buttons: list[Callable[[Answer], list[Block]]] = []
        self.loops = Loops()
        self.cache = AnswerCache(explainer, redis, seconds(config.redis.cache_for))

    @property
    def stopping(self) -> threading.Event:
        return self.loops.stopping

    def every(self, name: str, seconds: float, step: Callable[[], object]) -> None:
        self.loops.every(name, seconds, step)

    def reconfigure(self, config: Config) -> None:
        if config.access != self.config.access:
            self.audiences.configure(config.access)
        self.config = self.explainer.config = config

    def answer(
        self,
        request: Request,
        target: Target,
        afresh: bool = False,
        within: Audience = EVERYTHING,
    ) -> Answer:
        """What the asker may see of it, and no more than `within` may."""
        audience = request.audience_for([target.match]) & within
        return self.cache.answer(target.query, audience, afresh)
