"""Who is in line, and who holds the quota."""

from whyqueued.services.commands import QueueRequest
from whyqueued.services.queues import queue_answer
from whyqueued.slack import arguments
from whyqueued.slack.blocks import section
from whyqueued.slack.choosing import scope
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message, message


def register(deps: Deps) -> None:
    def show(request: Request) -> Message:
        given = arguments.parse(request.words)
        asked, audience = QueueRequest.of(given), scope(deps, request, given)
        found = queue_answer(deps.explainer, audience, asked.name, asked.namespace)
        deps.audit.record("queue", user=request.user, channel=request.channel)
        parts = ("\n".join([f"*{part.title}*", *part.lines]) for part in found.sections)
        return message("Queues", *map(section, parts))

    deps.router.subcommand(
        "queue", show, usage="queue [NAME]", about="who is in line, and who holds the quota"
    )
