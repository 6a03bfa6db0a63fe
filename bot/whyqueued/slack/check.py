"""Whether work of some shape would start, before it is submitted."""

import time

from whyqueued.services.commands import CheckRequest
from whyqueued.slack import arguments
from whyqueued.slack.choosing import scope
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message


def register(deps: Deps) -> None:
    def check(request: Request) -> Message:
        given = arguments.parse(request.words)
        asked, owner = CheckRequest.of(given), _owner(deps, request.user)
        audience = scope(deps, request, given)
        answer = deps.explainer.check_shape(asked.shape, audience, asked.namespace, owner)
        deps.audit.record("check", user=request.user, channel=request.channel)
        return deps.replies.report(answer, (), time.time())

    deps.router.subcommand(
        "check", check, usage="check 2x8 h100", about="would 2 replicas of 8 H100s start now?"
    )


def _owner(deps: Deps, user: str) -> str | None:
    """The name by which pool policy knows the asker, or else their address."""
    names = deps.audiences.owner_names(user)
    for pool in deps.config.pools:
        for name in (*pool.personal_quotas, *(pool.users or ())):
            if name.lower() in names:
                return name
    return deps.audiences.email_of(user)
