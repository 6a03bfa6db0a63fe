"""Answers about one workload: by name, from a picker, refreshed or shared."""

import time
from functools import partial

from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.services.notices import say
from whyqueued.slack import arguments, listing, words
from whyqueued.slack.blocks import Block, actions, button, context
from whyqueued.slack.choosing import choose
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message, message
from whyqueued.slack.target import Target
from whyqueued.slack.text import join, mention
from whyqueued.slack.tickets.clicks import FILE

_FIRST_ROW = ("change", "notify", FILE, "refresh")


def register(deps: Deps) -> None:
    deps.router.subcommand(
        "explain",
        partial(_ask, deps),
        usage="NAME",
        about="why it waits. NAME is a job, a pod, a Polyaxon run ID, `NAMESPACE/NAME` "
        "or `KIND/NAME -n NAMESPACE`",
    )
    deps.router.button("explain", partial(_open, deps))
    deps.router.button("refresh", partial(_open, deps, refresh=True))
    deps.router.button("share", partial(_share, deps))
    deps.router.button("change", partial(_change, deps))
    deps.reply_buttons.append(change_button)


def _ask(deps: Deps, request: Request) -> Message:
    given = arguments.parse(words.without_filler(request.words))
    found = (
        choose(deps, request, given, "Explain", "explain")
        if given.words
        else listing.own_work(deps, request, given)
    )
    if isinstance(found, Message):
        return found
    return _reply(deps, request, deps.answer(request, found))


def _open(deps: Deps, request: Request, refresh: bool = False) -> Message:
    answer = deps.answer(request, Target.decode(request.value), afresh=refresh)
    return _reply(deps, request, answer, replace=refresh)


def _reply(deps: Deps, request: Request, answer: Answer, replace: bool = False) -> Message:
    target = Target.of(answer)
    deps.audit.record("explain", user=request.user, channel=request.channel, subject=str(target))
    buttons = [*_other_buttons(deps, answer), button("Refresh", "refresh", target.encode())]
    if request.channel and not request.channel.startswith("D"):
        buttons.append(button("Share to channel", "share", target.encode()))
    first = [each for each in buttons if each["action_id"] in _FIRST_ROW]
    rest = [each for each in buttons if each["action_id"] not in _FIRST_ROW]
    return deps.replies.report(answer, first, time.time(), replace, rest)


def _change(deps: Deps, request: Request) -> Message:
    target = Target.decode(request.value)
    answer = deps.answer(request, target)
    deps.audit.record("change", user=request.user, channel=request.channel, subject=str(target))
    return deps.replies.change(answer)


def change_button(answer: Answer) -> list[Block]:
    if not any(fix.patch or fix.commands for fix in answer.fixes):
        return []
    return [button("Show the change", "change", Target.of(answer).encode(), "primary")]


def _other_buttons(deps: Deps, answer: Answer) -> list[Block]:
    return [each for buttons_for in deps.reply_buttons for each in buttons_for(answer)]


def _share(deps: Deps, request: Request) -> None:
    """Worded again for the channel, which may see less than the person who clicked."""
    if request.channel is None or request.response_url is None:
        raise UserError(say("outdated"))
    target = Target.decode(request.value)
    readers = deps.audiences.of_channel(request.channel, afresh=True)
    if not readers.sees(target.cluster, target.namespace):
        raise UserError(say("channel_may_not_see"))
    answer = deps.answer(request, target, afresh=True, within=readers)
    post = message(
        answer.summary,
        *deps.replies.headline(answer),
        context(
            join("Shared by ", mention(request.user), ". ", deps.replies.part("read_at", answer))
        ),
        actions(button("Show details", "explain", target.encode()), *_other_buttons(deps, answer)),
    )
    deps.audit.record("share", user=request.user, channel=request.channel, subject=str(target))
    deps.slack.respond(request.response_url, post, in_channel=True)
