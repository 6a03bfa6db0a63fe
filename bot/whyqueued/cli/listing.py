"""`whyqueued list` and `triage`: everything that waits, by job or by cause."""

import argparse
import sys

from msgspec.structs import replace

from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.options import add_output_option, add_source_options, print_json
from whyqueued.cli.session import Session
from whyqueued.errors import UserError
from whyqueued.render.macros import Macros
from whyqueued.render.phrases import plain
from whyqueued.services.commands import Arguments, ListRequest
from whyqueued.services.notices import say
from whyqueued.services.waiting_list import WaitingList, page_of

_FILTERS = ("region", "pool", "specification", "resource", "type", "size", "user", "page")


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="FILTER", help="such as pool=h100, user=NAME or 'lr-sweep-*'"
    )
    if command == "list":
        parser.add_argument("--nodes", action="store_true", help="add the verdict on every node")
    add_source_options(parser)
    add_output_option(parser)
    filters = parser.add_argument_group("filters, also written as NAME=VALUE")
    for name in _FILTERS:
        filters.add_argument(f"--{name}", action="append", default=[])


def run(args: argparse.Namespace) -> int:
    flags = (f"{name}={value}" for name in _FILTERS for value in getattr(args, name))
    asked = ListRequest.of(Arguments([*args.words, *flags]))
    session, as_json = Session(args), args.output == "json"
    if args.command == "triage":
        found = waiting(session, asked)
        _triage(session, found, asked, as_json)
    elif as_json:
        found = waiting(session, asked, brief=False, nodes=args.nodes)
        print_json(found.answers())
    else:
        found = waiting(session, asked, nodes=args.nodes)
        show(session, found, asked, bool(asked.names) or args.nodes, args.nodes)
    _tell_unread(session, found)
    return 0


def waiting(
    session: Session, asked: ListRequest, brief: bool = True, nodes: bool = False
) -> WaitingList:
    if "me" in asked.filters.user:
        raise UserError(say("who_is_me"))
    namespaces = asked.filters.project or session.namespaces
    owners = asked.filters.user or None
    found = session.explainer.waiting(EVERYTHING, namespaces, brief, nodes, owners)
    return WaitingList(session.explainer, EVERYTHING, found, asked)


def show(
    session: Session,
    found: WaitingList,
    asked: ListRequest,
    each_job: bool = False,
    nodes: bool = False,
) -> None:
    from whyqueued.render import terminal

    out, part = terminal.console(), Macros("answer/terminal.j2", session.config.templates)
    groups = found.each_job if each_job else found.like_jobs
    if not groups:
        within = asked.filters.project or session.namespaces
        narrowed = replace(asked, filters=replace(asked.filters, project=())).spelled
        out.print(terminal.styled(part("nothing_waits", within, narrowed, bool(found.unread))))
        return
    shown, page, pages = page_of(groups, asked.page) if asked.page else (groups, 1, 1)
    rows = [found.row(each, alone=each_job) for each in shown]
    terminal.show_list(rows, out)
    if pages > 1:
        print(part("page", page, pages), file=sys.stderr)
    for answer in found.answers() if nodes else ():
        out.print(terminal.styled(f"\n{answer.summary}", "bold"))
        terminal.show_nodes(answer, out)


def _triage(session: Session, found: WaitingList, asked: ListRequest, as_json: bool) -> None:
    rows, action = [found.cause_row(each) for each in found.by_cause], found.best_action()
    if as_json:
        print_json({"schema_version": 1, "best_action": action, "causes": rows})
    elif not rows:
        show(session, found, asked)
    else:
        from whyqueued.render import terminal

        terminal.show_causes(rows, action, terminal.console(), session.config.templates)


def _tell_unread(session: Session, found: WaitingList) -> None:
    for gap in (each for each in found.unread if not each.forbidden):
        name = f" {gap.ref.namespace}/{gap.ref.name}" if gap.ref else ""
        print(plain(f"Could not read {gap.kind}{name}: {gap.reason}"), file=sys.stderr)
    if any(each.forbidden for each in found.unread):
        from whyqueued.render import terminal

        print(terminal.forbidden(found.unread, session.config.templates), file=sys.stderr)
