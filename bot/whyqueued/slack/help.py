"""Lists the subcommands that the features have registered."""

from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message, message


def register(deps: Deps) -> None:
    def show(request: Request) -> Message:
        return message(deps.replies.part("help", deps.router.subcommands.values()))

    deps.router.subcommand("help", show, usage="help", about="this list")
