"""Notify me, Snooze and Acknowledge. The next sweep shows each of them on the post."""

import time
from collections.abc import Callable

from redis import RedisError

from whyqueued.config.section import seconds
from whyqueued.errors import UserError
from whyqueued.render.macros import Macros
from whyqueued.services.alerts import episodes
from whyqueued.services.alerts.observe import is_wait
from whyqueued.services.alerts.records import Episode, Snooze, Subscription
from whyqueued.services.alerts.store import Store
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.router import Handler
from whyqueued.slack.surfaces import Message, message
from whyqueued.slack.target import Target


class Clicks:
    def __init__(self, deps: Deps) -> None:
        self._deps, self._store = deps, Store(deps.redis)
        self._say = Macros("alerts/clicks.j2", deps.config.templates)

    def handlers(self) -> dict[str, Handler]:
        actions = {
            "notify": self._notify,
            "notify_all": self._notify_all,
            "snooze": self._snooze,
            "acknowledge": self._acknowledge,
        }
        return {name: self._answered(action) for name, action in actions.items()}

    def _answered(self, action: Callable[[Request], str]) -> Handler:
        def handle(request: Request) -> Message:
            try:
                return message(action(request))
            except RedisError:
                raise UserError(self._say("not_recorded")) from None

        return handle

    def _notify(self, request: Request) -> str:
        answer = self._deps.answer(request, Target.decode(request.value), afresh=True)
        if not is_wait(answer):
            return answer.summary
        return self._subscribe(request, [episodes.begin_from(answer)])

    def _notify_all(self, request: Request) -> str:
        """The clicker's own work in the post, or all of it if none is theirs."""
        visible = [e for e in self._waiting(request) if e.workload.seen_by(request.audience)]
        if not visible:
            raise UserError(self._say("not_yours"))
        names = self._deps.audiences.owner_names(request.user)
        own = [episode for episode in visible if (episode.owner or "").lower() in names]
        return self._subscribe(request, own or visible)

    def _subscribe(self, request: Request, waiting: list[Episode]) -> str:
        # The notice is a DM, so accept nothing that could not be delivered as one.
        in_private = self._deps.audiences.of_user(request.user)
        if not all(episode.workload.seen_by(in_private) for episode in waiting):
            raise UserError(self._say("no_direct_message"))
        for episode in waiting:
            self._store.subscribe(Subscription(request.user, episode))
        self._audit("notify", request, waiting)
        return self._say("subscribed", waiting)

    def _snooze(self, request: Request) -> str:
        waiting = self._all_visible(request)
        until = time.time() + seconds(self._deps.config.alerts.snooze_for)
        self._store.snooze(request.value, Snooze(request.user, until))
        self._audit("snooze", request, waiting)
        return self._say("you_snoozed", until)

    def _acknowledge(self, request: Request) -> str:
        waiting = self._all_visible(request)
        self._store.acknowledge(request.value, request.user)
        self._audit("acknowledge", request, waiting)
        return self._say("you_acknowledged")

    def _all_visible(self, request: Request) -> list[Episode]:
        waiting = self._waiting(request)
        if not all(episode.workload.seen_by(request.audience) for episode in waiting):
            raise UserError(self._say("not_yours"))
        return waiting

    def _waiting(self, request: Request) -> list[Episode]:
        state = self._store.load()
        post = state.posts.get(request.value)
        if not post or not (waiting := state.waiting(post)):
            raise UserError(self._say("not_followed"))
        return waiting

    def _audit(self, action: str, request: Request, waiting: list[Episode]) -> None:
        oldest = min(waiting, key=lambda episode: episode.since).workload
        self._deps.audit.record(
            action,
            user=request.user,
            channel=request.channel,
            subject=str(Target.at(oldest.cluster, oldest.ref)),
            workloads=len(waiting),
        )
