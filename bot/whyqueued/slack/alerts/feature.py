"""Wires auto-posts into the app."""

import time

from whyqueued.adapters.lease import Lease
from whyqueued.config.section import seconds
from whyqueued.render.macros import Macros
from whyqueued.services.alerts.observe import is_wait
from whyqueued.services.alerts.records import State
from whyqueued.services.alerts.store import Store
from whyqueued.services.alerts.sweep import sweep
from whyqueued.services.explain import Explainer
from whyqueued.slack.alerts.clicks import Clicks
from whyqueued.slack.alerts.dispatcher import Dispatcher
from whyqueued.slack.alerts.messages import Composer, notify_button
from whyqueued.slack.alerts.reach import SlackReach
from whyqueued.slack.deps import Deps


def register(deps: Deps) -> None:
    say = Macros("alerts/posts.j2", deps.config.templates)
    store = Store(deps.redis)

    def deliver(explainer: Explainer, state: State, lease: Lease) -> None:
        compose = Composer(deps, say, explainer, state, time.time())
        Dispatcher(deps.slack, store, compose, deps.config.alerts, deps.stopping).deliver(
            state, lease
        )

    def step() -> None:
        reach = SlackReach(deps.audiences, store)
        sweep(deps.redis, deps.explainer, deps.recorder, reach, deliver, time.time())

    for action, handler in Clicks(deps).handlers().items():
        deps.router.button(action, handler)
    deps.reply_buttons.append(lambda answer: [notify_button(answer)] if is_wait(answer) else [])
    deps.every("alerts", seconds(deps.config.alerts.interval), step)
