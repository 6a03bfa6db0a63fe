"""Wires the dashboard into the app."""

import logging
from functools import partial

from whyqueued.access.audience import EVERYTHING
from whyqueued.config.section import seconds
from whyqueued.errors import UserError
from whyqueued.services.usage.sampler import sample
from whyqueued.services.usage.sources import REFRESH_SECONDS
from whyqueued.slack.deps import Deps
from whyqueued.slack.views import answers, home
from whyqueued.slack.views.buttons import HOME, VIEW

log = logging.getLogger(__name__)

_SUBCOMMANDS = {
    "pools": ("pools [NAME] [map|trend]", "is the pool really full?"),
    "tasks": ("tasks [pool=NAME] [me]", "what runs, idle work first"),
    "users": ("users [NAME] [7d] [trend]", "who uses the GPUs"),
    "disk": ("disk [over=80%] [evicted]", "nodes that are short of disk"),
    "faults": ("faults [30d]", "GPU nodes in trouble"),
    "waits": (
        "waits [30d] [trend] [nodes=2]",
        "where waiting goes, and what would have helped",
    ),
}


def register(deps: Deps) -> None:
    for name, (usage, about) in _SUBCOMMANDS.items():
        deps.router.subcommand(name, partial(answers.typed, deps, name), usage=usage, about=about)
    deps.router.button(VIEW, partial(answers.clicked, deps))
    deps.router.button(HOME, partial(home.publish, deps))
    deps.router.event("app_home_opened", partial(home.publish, deps))
    deps.explainer.insights = deps.usage.read_insights
    deps.every("insights", REFRESH_SECONDS, partial(_refresh, deps))
    deps.every("history", seconds(deps.config.history.interval), partial(_sample, deps))


def _refresh(deps: Deps) -> None:
    for snapshot in deps.explainer.snapshots(EVERYTHING)[0]:
        deps.usage.read_insights(snapshot, afresh=True)


def _sample(deps: Deps) -> None:
    for snapshot in deps.explainer.snapshots(EVERYTHING)[0]:
        try:
            sample(deps.usage, snapshot, deps.config)
        except UserError as error:
            log.warning("leaving a gap in the history: %s", error)
