"""Take one request as far as the ticket system allows, saving each step before the next."""

from collections.abc import Callable

import msgspec

from whyqueued.adapters.tickets.base import Draft, Refused, Ticket, TicketSystem, Unavailable
from whyqueued.config.section import seconds

# Zendesk forgets an upload after an hour.
_RECEIPT_LIFE = 50 * 60


class Request(msgspec.Struct, kw_only=True):
    draft: Draft
    subject: str
    """The workload's name, for telling people which request this was."""
    filed_by: str
    ticket: Ticket | None = None
    attached: bool = False
    finished: bool = False
    problem: str | None = None
    failures: int = 0
    receipt: str | None = None
    uploaded_at: float = 0
    sent_at: float | None = None
    """When a create was sent whose outcome is not known."""

    @property
    def refused(self) -> bool:
        return self.finished and self.ticket is None


def advance(
    request: Request, system: TicketSystem, save: Callable[[], None], clock: Callable[[], float]
) -> None:
    """Finishes the request, or raises `Unavailable` and leaves it ready for another attempt."""
    try:
        if request.ticket is None:
            request.ticket = _look(request, system, clock()) or _create(
                request, system, save, clock
            )
            save()
        request.attached = system.attach(request.draft, request.ticket, request.receipt)
        request.problem = None
    except Refused as refusal:
        request.problem = str(refusal)
    request.finished = True


def _look(request: Request, system: TicketSystem, now: float) -> Ticket | None:
    if request.sent_at is None:
        return None
    try:
        found = system.find(request.draft)
    except Refused as refusal:
        raise Unavailable(f"The ticket may exist, but the search failed. {refusal}") from None
    proof_after = seconds(system.config.timeout) + seconds(system.config.search_lag)
    if found is None and not system.repeats_safely and now < request.sent_at + proof_after:
        raise Unavailable(f"{system.title} may have the ticket, but does not show it yet.")
    return found


def _create(
    request: Request, system: TicketSystem, save: Callable[[], None], clock: Callable[[], float]
) -> Ticket:
    if clock() - request.uploaded_at > _RECEIPT_LIFE:
        request.receipt = system.upload(request.draft)
        request.uploaded_at = clock()
    earlier, request.sent_at = request.sent_at, clock()
    save()  # If this replica dies in the next call, another looks before it files.
    try:
        return system.create(request.draft, request.receipt)
    except Unavailable as failure:
        if not failure.unsure:
            request.sent_at = earlier
        raise
