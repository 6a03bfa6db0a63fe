"""Comments on a ticket when the cause changes and when the wait ends, once each."""

import logging
from collections.abc import Callable
from typing import cast

import msgspec
from redis import Redis, RedisError

from whyqueued.access.audience import EVERYTHING
from whyqueued.adapters.lease import Lease, LeaseLost
from whyqueued.adapters.redis import key
from whyqueued.adapters.tickets.base import Comment, Refused, Ticket, TicketSystem, Unavailable
from whyqueued.config.section import seconds
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.alerts.observe import ending_of, is_wait, pinned
from whyqueued.services.alerts.records import Workload
from whyqueued.services.explain import Ambiguous, Explainer, NotFound
from whyqueued.services.tickets.drafts import Drafter
from whyqueued.services.tickets.followed import FOLLOWED, FollowedTicket
from whyqueued.services.tickets.outbox import TicketOutbox

log = logging.getLogger(__name__)

_ADOPTED = key("tickets", "adopted")
_LEASE = 10
_DAY = 86400
_GIVE_UP_AFTER = 7 * _DAY
# A cause that keeps changing must not bury the ticket.
_MOST_CHANGES = 10


class TicketFollower:
    def __init__(
        self,
        redis: Redis,
        outbox: TicketOutbox,
        system: TicketSystem,
        drafter: Drafter,
        clock: Callable[[], float],
    ) -> None:
        self._redis, self._outbox, self._system = redis, outbox, system
        self._drafter, self._clock = drafter, clock

    def follow_up(self, live: Explainer) -> None:
        """One round, by whichever replica takes the lease."""
        lease = Lease(self._redis, key("tickets", "comments", "lease"), _LEASE)
        with lease.attempt() as held:
            if not held:
                return
            explainer = pinned(live)
            snapshots = {each.cluster: each for each in explainer.snapshots(EVERYTHING)[0]}
            for cluster in snapshots:
                self._adopt_earlier_tickets(explainer, cluster)
            for name, stored in cast(dict[bytes, bytes], self._redis.hgetall(FOLLOWED)).items():
                try:
                    self._update(name.decode(), stored, explainer, snapshots, lease)
                except (LeaseLost, RedisError):
                    raise
                except Exception:
                    # One odd workload must not silence the other tickets.
                    log.exception("could not follow up ticket %s", name.decode())

    def _update(
        self,
        ticket_key: str,
        stored: bytes,
        explainer: Explainer,
        snapshots: dict[str, Snapshot],
        lease: Lease,
    ) -> None:
        followed = msgspec.json.decode(stored, type=FollowedTicket)

        def save() -> None:
            nonlocal stored
            if (changed := msgspec.json.encode(followed)) != stored:
                with lease.write() as writes:
                    writes.hset(FOLLOWED, ticket_key, changed)
                stored = changed

        snapshot = snapshots.get(followed.workload.cluster)
        if not self._advance(ticket_key, followed, explainer, snapshot, save):
            with lease.write() as writes:
                writes.hdel(FOLLOWED, ticket_key)
        else:
            save()

    def _advance(
        self,
        ticket_key: str,
        followed: FollowedTicket,
        explainer: Explainer,
        snapshot: Snapshot | None,
        save: Callable[[], None],
    ) -> bool:
        """Returns whether to go on following."""
        now = self._clock()
        if followed.ticket is None:
            # The next round goes on from here, if it has been filed.
            request = self._outbox.load(followed.workload.id)
            followed.ticket = request.ticket if request else None
            return request is not None and request.draft.key == ticket_key and not request.refused
        if not self._system.can_comment_on(followed.ticket):
            return False
        if snapshot and now > followed.seen_at + _DAY:
            followed.seen_at = now
        if snapshot and followed.comment is None:
            followed.comment = self._news(followed, explainer, snapshot, now)
        if (comment := followed.comment) is None:
            return now < followed.seen_at + _GIVE_UP_AFTER
        if now < followed.retry_at or self._outbox.paused_for():
            return True
        try:
            self._send(ticket_key, followed.ticket, comment, followed, save)
        except Refused as refusal:
            # Most often the ticket has been closed, locked or deleted.
            log.warning("ticket %s takes no more comments: %s", ticket_key, refusal)
            return False
        except Unavailable as failure:
            log.warning("comment on ticket %s: %s", ticket_key, failure)
            followed.retry_at = self._outbox.retry_time(followed.failures, failure.retry_after)
            followed.failures += 1
            return now < comment.created + _GIVE_UP_AFTER
        followed.comment, followed.sent_at, followed.failures = None, None, 0
        return comment.event == "cause_changed"

    def _news(
        self, followed: FollowedTicket, explainer: Explainer, snapshot: Snapshot, now: float
    ) -> Comment | None:
        workload = followed.workload
        if ending := ending_of(explainer, snapshot, workload):
            answer = None if ending.outcome == "deleted" else _answer(explainer, workload)
            return self._drafter.wait_ended(workload, ending, answer, now)
        answer = _answer(explainer, workload)
        if answer is None or answer.partial or not is_wait(answer):
            return None
        if answer.cause is followed.cause or followed.changes >= _MOST_CHANGES:
            followed.new_cause = None
            return None
        if answer.cause is not followed.new_cause:
            followed.new_cause, followed.new_since = answer.cause, now
        # It must last a round: replicas' watches differ by a moment, and so do passing states.
        if now < followed.new_since + seconds(self._system.config.retry_after):
            return None
        whole = explainer.explain(workload.query, workload.own_team)
        comment = self._drafter.cause_changed(whole, followed.cause, now)
        followed.cause, followed.new_cause = answer.cause, None
        followed.changes += 1
        return comment

    def _send(
        self,
        ticket_key: str,
        ticket: Ticket,
        comment: Comment,
        followed: FollowedTicket,
        save: Callable[[], None],
    ) -> None:
        system, earlier = self._system, followed.sent_at
        if earlier is not None and not system.repeats_comments_safely:
            if system.has_comment(ticket, comment):
                return
            proof_after = seconds(system.config.timeout) + seconds(system.config.search_lag)
            if self._clock() < earlier + proof_after:
                raise Unavailable(f"{system.title} may have it, but does not show it yet.")
        followed.sent_at = self._clock()
        save()  # If this replica dies in the next call, another looks before it comments.
        try:
            system.comment(ticket, ticket_key, comment)
        except Unavailable as failure:
            if not failure.unsure:
                followed.sent_at = earlier
            raise

    def _adopt_earlier_tickets(self, explainer: Explainer, cluster: str) -> None:
        """Release 0.1 stored a ticket's workload only as a name and a digest. Done once."""
        if self._redis.sismember(_ADOPTED, cluster):
            return
        for digest, request in self._outbox.requests():
            for answer in _named(explainer, cluster, request.subject):
                workload, since = Workload.of(answer), answer.workload.waiting_since or 0
                if workload.id == digest and is_wait(answer) and since <= request.draft.created:
                    entry = FollowedTicket(
                        workload=workload, cause=answer.cause, seen_at=self._clock()
                    )
                    self._redis.hsetnx(FOLLOWED, request.draft.key, msgspec.json.encode(entry))
        self._redis.sadd(_ADOPTED, cluster)


def _answer(explainer: Explainer, workload: Workload) -> Answer | None:
    try:
        case = explainer.locate(workload.query, workload.own_team)
    except NotFound:
        return None
    return explainer.answer(case, workload.own_team, brief=True)


def _named(explainer: Explainer, cluster: str, subject: str) -> list[Answer]:
    """Every workload called NAMESPACE/NAME, of whatever kind."""
    namespace, _, name = subject.partition("/")
    try:
        cases = [
            explainer.locate(Query(name=name, namespace=namespace, cluster=cluster), EVERYTHING)
        ]
    except Ambiguous as several:
        cases = [explainer.locate(each.query, EVERYTHING) for each in several.matches]
    except UserError:
        return []
    return [explainer.answer(case, EVERYTHING, brief=True) for case in cases]
