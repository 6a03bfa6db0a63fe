"""Wires the Ticket and Preview buttons into the app."""

from whyqueued.config.section import seconds
from whyqueued.model.answer import Answer
from whyqueued.model.causes import Stage
from whyqueued.slack.blocks import Block, button
from whyqueued.slack.deps import Deps
from whyqueued.slack.target import Target
from whyqueued.slack.tickets.clicks import FILE, TicketClicks


def register(deps: Deps) -> None:
    clicks = TicketClicks(deps)
    deps.router.button(FILE, clicks.file)
    deps.router.button("ticket_preview", clicks.preview, modal="Ticket preview")
    deps.router.submission(FILE, clicks.file)
    deps.reply_buttons.append(ticket_buttons)
    interval = seconds(deps.config.tickets.retry_after)
    deps.every("tickets", interval, clicks.retry)
    deps.every("ticket comments", interval, clicks.follow_up)


def ticket_buttons(answer: Answer) -> list[Block]:
    if answer.stage is Stage.NOT_WAITING:
        return []
    target = Target.of(answer).encode()
    return [button("Ticket", FILE, target), button("Preview ticket", "ticket_preview", target)]
