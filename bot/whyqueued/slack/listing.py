"""Lists of waiting work: the asker's own, or all that they may see."""

from collections.abc import Sequence
from functools import partial

from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.model.records import Unread
from whyqueued.services.notices import say
from whyqueued.slack import arguments
from whyqueued.slack.arguments import Arguments
from whyqueued.slack.blocks import Block, actions, button, context, section
from whyqueued.slack.choosing import scope
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import MESSAGE_SIZE, Message, message, size
from whyqueued.slack.target import Target

_NOT_NAMESPACES = ("all", "jobs", "pods")
_MAX_ROWS = 15
_ROOM_FOR_ROWS = MESSAGE_SIZE - 3000


def register(deps: Deps) -> None:
    deps.router.subcommand(
        "list", partial(_list, deps), usage="list [-n NAMESPACE]", about="everything that waits"
    )
    deps.router.button("download_list", partial(_download, deps))


def own_work(deps: Deps, request: Request, given: Arguments) -> Message | Target:
    """The one workload that they can mean, or a list to choose from."""
    own, unread = _waiting(deps, request, given, deps.audiences.owner_names(request.user))
    if len(own) == 1 and not unread:
        return Target.of(own[0])
    if own:
        return _table(deps, request, "own", own, unread, given)
    answers, unread = _waiting(deps, request, given)
    if not given.namespace and (here := deps.audiences.assigned_to(request.channel)):
        answers = [a for a in answers if here.sees(a.workload.cluster, a.workload.namespace)]
    return _table(deps, request, "others", answers, unread, given)


def _list(deps: Deps, request: Request) -> Message:
    given = arguments.parse(request.words)
    if len(given.words) > 1:
        raise UserError(say("one_name"))
    if given.words and (word := given.words[0].lower()) not in _NOT_NAMESPACES:
        given = given._replace(namespace=word)
    return _table(deps, request, "all", *_waiting(deps, request, given), given)


def _waiting(
    deps: Deps, request: Request, given: Arguments, owners: frozenset[str] | None = None
) -> tuple[list[Answer], Sequence[Unread]]:
    found = deps.cache.waiting(scope(deps, request, given), given.namespace, owners)
    unreviewed = [Unread(name, say("unreviewed_reason")) for name in deps.audiences.unreviewed]
    return found.answers, [*found.unread, *unreviewed]


def _table(
    deps: Deps,
    request: Request,
    whose: str,
    answers: Sequence[Answer],
    unread: Sequence[Unread],
    given: Arguments,
) -> Message:
    deps.audit.record("list", user=request.user, channel=request.channel)
    rows: list[Block] = []
    for answer in answers[:_MAX_ROWS]:
        explain = button("Explain", "explain", Target.of(answer).encode())
        row = section(deps.replies.part("row", answer), explain, limit=700)
        if size(*rows, row) > _ROOM_FOR_ROWS:
            break
        rows.append(row)
    more = len(answers) - len(rows)
    if caveats := deps.replies.part("list_caveats", answers, unread):
        rows.append(context(caveats))
    if more:
        rows.append(context(say("narrow_down", more=more)))
        rows.append(actions(button("Download the list", "download_list", given.flags)))
    title = deps.replies.part("list_title", whose, len(answers), bool(unread), given.namespace)
    return message(title, section(title), *rows)


def _download(deps: Deps, request: Request) -> Message:
    given = arguments.parse(request.value.split())
    answers, unread = _waiting(deps, request, given)
    deps.audit.record("list", user=request.user, channel=request.channel)
    rows = [deps.replies.part("row", answer) for answer in answers]
    title = deps.replies.part("list_title", "all", len(answers), bool(unread), given.namespace)
    text = "\n\n".join([title, *rows, deps.replies.part("list_caveats", answers, unread)])
    deps.slack.upload("waiting.md", text.encode(), deps.slack.dm_channel(request.user))
    return message(say("sent_by_dm", what="list"))
