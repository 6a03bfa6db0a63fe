"""Answers about one workload: by name, in a sentence, from a picker, refreshed or shared."""

import time
from dataclasses import replace
from functools import partial

from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.services.commands import Arguments, NameRequest
from whyqueued.services.naming import NothingNamed
from whyqueued.services.notices import say
from whyqueued.slack import arguments, listing, words
from whyqueued.slack.blocks import Block, actions, button, context
from whyqueued.slack.choosing import choose
from whyqueued.slack.delivery import DeliveryError, Refused
from whyqueued.slack.deps import Deps
from whyqueued.slack.listing import ChosenWorkload
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message, message
from whyqueued.slack.target import Target
from whyqueued.slack.text import join, mention
from whyqueued.slack.tickets.clicks import FILE

SHORTCUT = "why_queued"
_FIRST_ROW = ("change", "notify", FILE, "refresh")
_NOT_A_MEMBER = ("not_in_channel", "channel_not_found")


def register(deps: Deps) -> None:
    deps.router.subcommand(
        "explain",
        partial(_ask, deps),
        usage="NAME",
        about="why it waits. NAME is a job, a pod, a Polyaxon run ID, a sweep such as "
        "`lr-sweep-*`, `NAMESPACE/NAME` or `KIND/NAME -n NAMESPACE`",
    )
    deps.router.shortcut(SHORTCUT, partial(_about_message, deps))
    deps.router.button("explain", partial(_open, deps))
    deps.router.button("refresh", partial(_open, deps, refresh=True))
    deps.router.button("share", partial(_share, deps))
    deps.router.button("change", partial(_change, deps))
    deps.reply_buttons.append(change_button)


def _ask(deps: Deps, request: Request) -> Message:
    """The job is sought among all that the asker may see, and only then judged fit for a thread."""
    asker, given = request.privately(), arguments.of_question(request.words)
    found = (
        _named(deps, asker, given)
        or _named_by_thread(deps, asker)
        or listing.own_work(deps, asker, given)
    )
    if isinstance(found, Message):
        return replace(found, private=True)
    target, sweep = found
    if request.readers and request.readers.sees(target.cluster, target.namespace):
        answer = deps.answer(request, target)
        _record(deps, "share", request, target)
        return _post(deps, answer, deps.replies.part("read_at", answer), sweep)
    reply = _reply(deps, asker, deps.answer(asker, target), sweep=sweep)
    return replace(reply, private=True)


def _about_message(deps: Deps, request: Request) -> Message:
    found = _named(deps, request, Arguments(request.words))
    if found is None:
        raise UserError(say("nothing_in_message"))
    if isinstance(found, Message):
        return found
    return _reply(deps, request, deps.answer(request, found.target), sweep=found.sweep)


def _named(deps: Deps, request: Request, given: Arguments) -> ChosenWorkload | Message | None:
    if not given.words:
        return None
    if pattern := NameRequest.of(given).as_list:
        return listing.sweep(deps, request, pattern)
    try:
        found = choose(deps, request, given, "Explain", "explain")
    except NothingNamed:
        return None
    return found if isinstance(found, Message) else ChosenWorkload(found)


def _named_by_thread(deps: Deps, request: Request) -> ChosenWorkload | None:
    """A bare "why?" in a thread is about the job that its first message names."""
    if not request.wrote or request.thread is None:
        return None
    try:
        thread = deps.slack.call(
            "conversations.replies", channel=request.channel, ts=request.thread, limit=1
        )
    except DeliveryError:
        return None
    found = _named(deps, request, Arguments(words.of_message(thread["messages"][0])))
    return found if isinstance(found, ChosenWorkload) else None


def _open(deps: Deps, request: Request, refresh: bool = False) -> Message:
    answer = deps.answer(request, Target.decode(request.value), afresh=refresh)
    return _reply(deps, request, answer, replace=refresh)


def _reply(
    deps: Deps, request: Request, answer: Answer, replace: bool = False, sweep: str = ""
) -> Message:
    target = Target.of(answer)
    _record(deps, "explain", request, target)
    buttons = [*_other_buttons(deps, answer), button("Refresh", "refresh", target.encode())]
    if request.channel and not request.in_dm:
        buttons.append(button("Share to channel", "share", target.encode()))
    first = [each for each in buttons if each["action_id"] in _FIRST_ROW]
    rest = [each for each in buttons if each["action_id"] not in _FIRST_ROW]
    return deps.replies.report(answer, first, time.time(), replace, rest, sweep)


def _post(deps: Deps, answer: Answer, source: str, sweep: str = "") -> Message:
    """For all in a channel or thread: the three lines, and the rest a private click away."""
    first = [each for each in _other_buttons(deps, answer) if each["action_id"] in _FIRST_ROW]
    details = button("Show details", "explain", Target.of(answer).encode())
    return message(
        answer.summary,
        *deps.replies.headline(answer, sweep=sweep),
        actions(*first, details),
        context(source),
    )


def _change(deps: Deps, request: Request) -> Message:
    target = Target.decode(request.value)
    answer = deps.answer(request, target)
    _record(deps, "change", request, target)
    return deps.replies.change(answer)


def change_button(answer: Answer) -> list[Block]:
    if not any(fix.patch or fix.commands for fix in answer.fixes):
        return []
    return [button("Show the change", "change", Target.of(answer).encode(), "primary")]


def _other_buttons(deps: Deps, answer: Answer) -> list[Block]:
    return [each for buttons_for in deps.reply_buttons for each in buttons_for(answer)]


def _share(deps: Deps, request: Request) -> None:
    """Worded again for the channel, which may see less than the person who clicked."""
    if request.channel is None:
        raise UserError(say("outdated"))
    target = Target.decode(request.value)
    readers = deps.audiences.of_channel(request.channel, afresh=True)
    if not readers.sees(target.cluster, target.namespace):
        raise UserError(say("channel_may_not_see"))
    answer = deps.answer(request, target, afresh=True, within=readers)
    source = join("Shared by ", mention(request.user), ". ", deps.replies.part("read_at", answer))
    post = _post(deps, answer, source)
    _record(deps, "share", request, target)
    try:
        deps.slack.post(request.channel, post, request.thread)
    except Refused as refusal:
        if refusal.code not in _NOT_A_MEMBER or request.response_url is None:
            raise
        # This needs no membership, but Slack may keep it as private as the message clicked.
        deps.slack.respond(request.response_url, post, in_channel=True)
        raise UserError(say("share_needs_invite")) from None


def _record(deps: Deps, action: str, request: Request, target: Target) -> None:
    deps.audit.record(action, user=request.user, channel=request.channel, subject=str(target))
