"""`whyqueued queue`: who is in line, and who holds the quota."""

import argparse
import sys

from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.options import add_output_option, add_source_options, print_json
from whyqueued.cli.session import Session
from whyqueued.render import terminal
from whyqueued.services.queues import queue_answer


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("name", nargs="?", type=str.lower, metavar="NAME", help="one queue only")
    add_source_options(parser)
    add_output_option(parser)


def run(args: argparse.Namespace) -> int:
    session = Session(args)
    namespace = session.namespaces[0] if session.namespaces else None
    found = queue_answer(session.explainer, EVERYTHING, args.name, namespace, most=None)
    if args.output == "json":
        print_json(found.queues)
        sys.stderr.writelines(f"{line}\n" for line in found.unread)
        return 0
    out = terminal.console()
    for index, section in enumerate(found.sections):
        out.print(terminal.styled("\n" * bool(index) + section.title, "bold"))
        for line in section.lines:
            out.print(terminal.styled(f"  {line}"))
    return 0
