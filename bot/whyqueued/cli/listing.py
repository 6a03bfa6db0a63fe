"""`whyqueued list`: everything that waits."""

import argparse
import sys

from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.options import add_output_option, add_source_options, print_json
from whyqueued.cli.session import Session
from whyqueued.render.phrases import plain
from whyqueued.services.explain import Listing


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("--nodes", action="store_true", help="add the verdict on every node")
    add_source_options(parser)
    add_output_option(parser)


def run(args: argparse.Namespace) -> int:
    session, as_json = Session(args), args.output == "json"
    found = session.explainer.waiting(EVERYTHING, session.namespaces, not as_json, args.nodes)
    if as_json:
        print_json(found.answers)
    else:
        _show(found, session.namespaces, args.nodes)
    for gap in found.unread:
        name = f" {gap.ref.namespace}/{gap.ref.name}" if gap.ref else ""
        print(plain(f"Could not read {gap.kind}{name}: {gap.reason}"), file=sys.stderr)
    return 0


def _show(found: Listing, namespaces: list[str] | None, nodes: bool) -> None:
    from whyqueued.render import terminal

    out = terminal.console()
    if not found.answers:
        where = f" in namespace {plain(namespaces[0])}; -A looks in all" if namespaces else ""
        out.print(f"Nothing {'that could be read ' if found.unread else ''}is waiting{where}.")
        return
    terminal.show_list(found.answers, out)
    for answer in found.answers if nodes else ():
        out.print(terminal.styled(f"\n{answer.summary}", "bold"))
        terminal.show_nodes(answer, out)
