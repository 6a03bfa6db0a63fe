"""What the alert rules would post now. It reaches neither Slack nor Redis."""

import io
import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from slack_sdk import WebClient

from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.adapters.redis import in_memory
from whyqueued.config.root import Config
from whyqueued.errors import UserError
from whyqueued.render.macros import Macros
from whyqueued.services import people
from whyqueued.services.alerts import episodes, observe, routing
from whyqueued.services.alerts.decide import decide
from whyqueued.services.alerts.records import (
    Destination,
    Episode,
    IdleWork,
    Sighting,
    State,
    Wait,
    Workload,
)
from whyqueued.services.alerts.store import Store
from whyqueued.services.audiences import Audiences
from whyqueued.services.audit import Audit
from whyqueued.services.explain import Explainer
from whyqueued.services.people import Member
from whyqueued.slack.alerts.dispatcher import Later
from whyqueued.slack.alerts.messages import Composer
from whyqueued.slack.alerts.reach import SlackReach
from whyqueued.slack.delivery import Delivery
from whyqueued.slack.deps import Deps
from whyqueued.slack.surfaces import Message


class Preview(NamedTuple):
    posts: list[tuple[Destination, Message]]
    left_out: dict[str, list[Workload]]
    """By the name of the macro in `alerts/preview.j2` that says why."""
    waiting: int


def preview(live: Explainer) -> Preview:
    """The first sweep of a bot that has posted nothing yet."""
    explainer, config = observe.pinned(live), live.config
    now = max(each.now for each in live.snapshots(EVERYTHING)[0])
    seen = observe.observe(explainer, [], now)
    deps = Deps(config, explainer, in_memory(), Delivery(_NoSlack()), Audit(io.StringIO()))
    deps.audiences = _AssumedAudiences(config, seen)
    reach = SlackReach(deps.audiences, Store(deps.redis))
    state = decide(State(), seen, config.alerts, reach, now)
    compose = Composer(deps, Macros("alerts/posts.j2", config.templates), explainer, state, now)
    posts, posted = [], set()
    for post in sorted(state.posts.values(), key=lambda each: (each.to.kind, each.to.id)):
        with suppress(Later):
            if message := compose(post):
                posts.append((post.to, message))
                posted |= {each.workload for each in state.members(post)}
    left_out = defaultdict(list)
    for workload, episode in episodes.latest(state).items():
        if workload not in posted:
            left_out[_why_not(episode, seen.waits[workload], config, now)].append(workload)
    return Preview(posts, dict(left_out), len(seen.waits))


def _why_not(episode: Episode, wait: Wait, config: Config, now: float) -> str:
    if due := list(routing.routes(episode, wait, config.alerts, now)):
        return "hidden" if any(route.channel for route in due) else "no_owner"
    return "not_yet" if any(routing.routes(episode, wait, config.alerts, math.inf)) else "no_rule"


class _NoSlack(WebClient):
    def api_call(self, api_method: str, **_: Any) -> NoReturn:
        raise UserError(f"A preview does not call Slack, and {api_method} was needed.")


class _AssumedAudiences(Audiences):
    """Takes every channel to be internal, and every owner to see the namespaces of their work."""

    def __init__(self, config: Config, seen: Sighting) -> None:
        super().__init__(config.access, _InternalChannels())
        self._grants: dict[str | None, set[str]] = defaultdict(set)
        owned: list[Wait | IdleWork] = [*seen.waits.values(), *seen.idle]
        for work in owned:
            if work.owner:
                address = people.address_of(config.access, work.owner)
                self._grants[address] |= work.workload.own_team.grants

    def of_user(self, user: str) -> Audience:
        return Audience(grants=frozenset(self._grants[user]))


class _InternalChannels:
    def member(self, user: str) -> Member:
        return Member(user, None, full=True)

    def user_with_email(self, email: str) -> str:
        return email

    def channels_of(self, user: str) -> Iterable[str]:
        return ()

    def has_outsiders(self, channel: str) -> bool:
        return False
