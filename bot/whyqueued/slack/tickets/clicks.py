"""Files the ticket that a click asks for, and tells the person what came of it."""

import logging
import time
from contextlib import suppress

from redis import RedisError

from whyqueued.adapters.tickets.base import Draft
from whyqueued.adapters.tickets.systems import connect
from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.model.causes import Stage
from whyqueued.render.macros import Macros
from whyqueued.services.alerts.observe import is_wait
from whyqueued.services.alerts.records import Workload
from whyqueued.services.tickets import filing
from whyqueued.services.tickets.drafts import Drafter
from whyqueued.services.tickets.followed import FollowedTicket
from whyqueued.services.tickets.follower import TicketFollower
from whyqueued.services.tickets.outbox import TicketOutbox
from whyqueued.slack.answering import deliver
from whyqueued.slack.bundles import hand_over
from whyqueued.slack.delivery import DeliveryError, Refused
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message, message
from whyqueued.slack.target import Target
from whyqueued.slack.text import join, link
from whyqueued.slack.tickets.preview import note_in, preview

log = logging.getLogger(__name__)

FILE = "ticket"


class TicketClicks:
    def __init__(self, deps: Deps) -> None:
        self._deps = deps
        self._say = Macros("tickets/replies.j2", deps.config.templates)
        self._drafter = Drafter(deps.explainer, deps.redis)
        self._system = connect(deps.config.tickets)
        self._outbox = TicketOutbox(deps.redis, self._system, time.time) if self._system else None
        self._follower = None
        if self._system and self._outbox and deps.config.tickets.comments:
            self._follower = TicketFollower(
                deps.redis, self._outbox, self._system, self._drafter, time.time
            )

    def preview(self, request: Request) -> None:
        _, draft = self._draft(request)
        self._audit("ticket_preview", request)
        view = preview(draft, self._system, self._say, FILE, request.value)
        self._deps.slack.update_view(request.view_id or "", view)

    def file(self, request: Request) -> Message | None:
        answer, draft = self._draft(request)
        self._audit("ticket", request, key=draft.key)
        if self._outbox is None:
            return message(self._with_bundle(request.user, draft, self._say("no_system")))
        workload, about = Workload.of(answer).id, answer.workload
        mine = filing.Request(
            draft=draft, subject=f"{about.namespace}/{about.name}", filed_by=request.user
        )
        follow = None
        if self._follower and is_wait(answer):
            follow = FollowedTicket(
                workload=Workload.of(answer), cause=answer.cause, seen_at=draft.created
            )
        try:
            standing = self._outbox.accept(workload, about.waiting_since, mine, follow)
            standing = self._outbox.attempt(workload) or standing
        except RedisError:
            return message(self._with_bundle(request.user, draft, self._say("not_kept")))
        repeated = standing.draft.key != draft.key
        text = self._outcome(request.user, standing, draft, repeated)
        if repeated and note_in(request):
            text = join(text, "\n", self._say("note_not_added"))
        # Sent before it counts as told, so that a replica dying here cannot lose the link.
        deliver(self._deps.slack, request, message(text))
        if standing.ticket or standing.refused:
            with suppress(RedisError):
                self._outbox.told(workload, request.user)
        return None

    def retry(self) -> None:
        if self._outbox:
            self._outbox.retry_due(self._tell)

    def follow_up(self) -> None:
        if self._follower:
            self._follower.follow_up(self._deps.explainer)

    def _tell(self, user: str, standing: filing.Request) -> bool:
        text = self._outcome(user, standing, standing.draft, user != standing.filed_by)
        try:
            self._deps.slack.dm(user, message(text))
        except DeliveryError as error:
            log.warning("could not send a ticket's outcome: %s", error, extra={"user": user})
            return isinstance(error, Refused)
        return True

    def _outcome(self, user: str, standing: filing.Request, draft: Draft, repeated: bool) -> str:
        subject, ticket, problem = standing.subject, standing.ticket, standing.problem
        if ticket is None and problem is None:
            return self._say("filing", subject)
        if ticket is None:
            text = self._say("refused" if standing.refused else "kept", subject, problem)
            return self._with_bundle(user, draft, text)
        self._deps.audit.record("ticket_link", user=user, key=standing.draft.key, ticket=ticket.id)
        opening = self._say("already_filed" if repeated else "filed", subject)
        text = join(opening, " ", link(ticket.url or "", ticket.id), ".")
        if standing.attached or user != standing.filed_by or not (standing.finished or problem):
            return text
        unattached = self._say("attach_it_yourself" if standing.finished else "still_attaching")
        return self._with_bundle(user, draft, join(text, "\n", unattached))

    def _with_bundle(self, user: str, draft: Draft, text: str) -> str:
        """A failure here must not hide what happened to the ticket."""
        paste = f"{draft.title}\n\n{draft.body}"
        try:
            zipped = hand_over(self._deps.slack, user, draft.filename, draft.bundle, paste)
        except DeliveryError as error:
            return join(text, "\n", self._say("no_bundle", str(error)))
        return join(text, "\n", self._say("bundle_sent" if zipped else "text_sent"))

    def _draft(self, request: Request) -> tuple[Answer, Draft]:
        deps = self._deps
        answer = deps.answer(request, Target.decode(request.value), afresh=True)
        if answer.stage is Stage.NOT_WAITING:
            raise UserError(self._say("not_needed", answer))
        requester = deps.audiences.email_of(request.user) or request.user
        return answer, self._drafter.draft(answer, requester, note_in(request), time.time())

    def _audit(self, action: str, asked: Request, **more: object) -> None:
        subject = str(Target.decode(asked.value))
        self._deps.audit.record(
            action, user=asked.user, channel=asked.channel, subject=subject, **more
        )
