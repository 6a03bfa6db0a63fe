"""Lists of waiting work: the asker's own, all that they may see, or by cause for the on-call."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.access.audience import Audience
from whyqueued.model.answer import ListRow
from whyqueued.model.records import Unread
from whyqueued.services.commands import Arguments, ListRequest
from whyqueued.services.notices import say
from whyqueued.services.waiting_list import Group, WaitingList, page_of
from whyqueued.slack import arguments
from whyqueued.slack.blocks import Block, actions, button, context, preformatted, section
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message, message
from whyqueued.slack.target import Target

_ROW_LIMIT = 500
_LONGEST_VALUE = 1900


class ChosenWorkload(NamedTuple):
    target: Target
    sweep: str = ""
    """Says which like jobs it stands for."""


def register(deps: Deps) -> None:
    router = deps.router
    router.subcommand(
        "list",
        partial(_list, deps),
        usage="list [me] [-n NAMESPACE] [pool=NAME]",
        about="everything that waits, what needs someone first",
    )
    router.subcommand(
        "triage",
        partial(_triage, deps),
        usage="triage",
        about="for the on-call: what waits by cause, and the one action that starts the most",
    )
    router.button("list", partial(_list, deps))
    router.button("triage", partial(_triage, deps))
    router.button("download_list", partial(_download, deps))


def mine(asked: ListRequest) -> ListRequest:
    return replace(asked, filters=replace(asked.filters, user=("me",)))


def waiting(
    deps: Deps, request: Request, asked: ListRequest, audience: Audience | None = None
) -> WaitingList:
    audience, filters = audience or request.audience, asked.filters
    me = deps.audiences.owner_names(request.user) if "me" in filters.user else frozenset()
    # Work of other namespaces and owners need not even be diagnosed.
    namespace = filters.project[0] if len(filters.project) == 1 else None
    found = deps.cache.waiting(audience, namespace, me.union(filters.user) or None)
    return WaitingList(deps.explainer, audience, found, asked, me)


def own_work(deps: Deps, request: Request, given: Arguments) -> Message | ChosenWorkload:
    """The one job or sweep that they can mean, or a list to choose from."""
    asked = ListRequest.of(given._replace(words=()))
    own = waiting(deps, request, mine(asked))
    if own.reports:
        return _only(deps, own) or _table(deps, request, "own", own, mine(asked))
    here = None if given.namespace else deps.audiences.assigned_to(request.channel)
    found = waiting(deps, request, asked, here and request.audience & here)
    return _table(deps, request, "others", found, asked)


def sweep(deps: Deps, request: Request, asked: ListRequest) -> Message | ChosenWorkload:
    found = waiting(deps, request, asked)
    return _only(deps, found) or _table(deps, request, "all", found, asked)


def rows(
    deps: Deps, found: WaitingList, groups: Sequence[Group], owners: bool, alone: bool = False
) -> Iterator[Block]:
    clusters = len({each.value.workload.cluster for each in found.reports}) > 1
    for group in groups:
        row = found.row(group, alone)
        text = deps.replies.part("list_row", row, owners, clusters)
        yield section(text, _explain(row), limit=_ROW_LIMIT)


def _only(deps: Deps, found: WaitingList) -> ChosenWorkload | None:
    if len(found.like_jobs) != 1 or _unread(deps, found):
        return None
    row = found.row(found.like_jobs[0])
    return ChosenWorkload(
        Target.at(row.first.cluster, row.first.ref), deps.replies.part("sweep", row)
    )


def _asked(request: Request) -> ListRequest:
    """A button carries the words that one would type."""
    return ListRequest.of(arguments.parse(request.words or request.value.split(), other_flags=True))


def _list(deps: Deps, request: Request) -> Message:
    asked = _asked(request)
    found = waiting(deps, request, asked)
    whose = "own" if asked.filters.user == ("me",) else "all"
    return _table(deps, request, whose, found, asked, each_job=bool(asked.names))


def _table(
    deps: Deps,
    request: Request,
    whose: str,
    found: WaitingList,
    asked: ListRequest,
    each_job: bool = False,
) -> Message:
    groups = found.each_job if each_job else found.like_jobs
    deps.audit.record("list", user=request.user, channel=request.channel)
    shown, page, pages = page_of(groups, asked.page or 1)
    title = _title(deps, whose, found, asked)
    controls = _paging("list", asked, page, pages)
    if len(groups) > 1 and whose != "own":
        controls += _asking("By cause", "triage", asked)
    if len(shown) < len(found.reports):
        controls += _asking("Download the list", "download_list", asked)
    grouped = any(len(each) > 1 for each in shown)
    return message(
        title,
        section(title),
        *rows(deps, found, shown, owners=whose != "own", alone=each_job),
        *_footer(deps, found, controls, page, pages, grouped),
        replace=asked.page is not None,
    )


def _triage(deps: Deps, request: Request) -> Message:
    asked = _asked(request)
    found = waiting(deps, request, asked)
    deps.audit.record("triage", user=request.user, channel=request.channel)
    shown, page, pages = page_of(found.by_cause, asked.page or 1)
    blocks = [section(title := _title(deps, "all", found, asked))]
    if found.reports and page == 1:
        action = found.best_action()
        blocks.append(section(deps.replies.part("best_action", action), limit=2 * _ROW_LIMIT))
        if action and action.fix.commands:
            blocks.append(preformatted("\n".join(action.fix.commands)))
    for row in map(found.cause_row, shown):
        text = deps.replies.part("cause_row", row)
        blocks.append(section(text, _explain(row.example), limit=_ROW_LIMIT))
    blocks += _footer(deps, found, _paging("triage", asked, page, pages), page, pages)
    return message(title, *blocks, replace=asked.page is not None)


def _download(deps: Deps, request: Request) -> Message:
    asked = _asked(request)
    found = waiting(deps, request, asked)
    deps.audit.record("list", user=request.user, channel=request.channel)
    each_job = (found.row(each, alone=True) for each in found.each_job)
    lines = [deps.replies.part("list_row", row, True, True) for row in each_job]
    text = "\n\n".join([_title(deps, "all", found, asked), *lines, _caveats(deps, found)])
    deps.slack.upload("waiting.md", text.encode(), deps.slack.dm_channel(request.user))
    return message(say("sent_by_dm", what="list"))


def _title(deps: Deps, whose: str, found: WaitingList, asked: ListRequest) -> str:
    counts = len(found.reports), found.needing_someone
    return deps.replies.part("list_heading", whose, *counts, bool(_unread(deps, found)), asked)


def _footer(
    deps: Deps,
    found: WaitingList,
    controls: Sequence[Block],
    page: int,
    pages: int,
    grouped: bool = False,
) -> list[Block]:
    place = deps.replies.part("list_page", page, pages, grouped)
    notes = f"{place} {_caveats(deps, found)}".strip()
    return [*([context(notes)] if notes else []), *([actions(*controls)] if controls else [])]


def _caveats(deps: Deps, found: WaitingList) -> str:
    reports = [each.value for each in found.reports]
    as_of = min((each.now for each in reports), default=None)
    stale = any(each.stale_since for each in reports)
    return deps.replies.part("list_notes", as_of, stale, _unread(deps, found))


def _unread(deps: Deps, found: WaitingList) -> list[Unread]:
    unreviewed = [Unread(name, say("unreviewed_reason")) for name in deps.audiences.unreviewed]
    return [*found.unread, *unreviewed]


def _paging(action: str, asked: ListRequest, page: int, pages: int) -> list[Block]:
    before = _asking("Previous", action, asked, page - 1) if page > 1 else []
    return before + (_asking("Next", action, asked, page + 1) if page < pages else [])


def _asking(label: str, action: str, asked: ListRequest, page: int | None = None) -> list[Block]:
    value = f"{asked.spelled} page={page}".strip() if page else asked.spelled
    return [button(label, action, value)] if len(value) <= _LONGEST_VALUE else []


def _explain(row: ListRow) -> Block:
    return button("Explain", "explain", Target.at(row.first.cluster, row.first.ref).encode())
