"""`whyqueued explain`: one workload."""

import argparse

from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.options import add_output_option, add_source_options
from whyqueued.cli.output import print_answer
from whyqueued.cli.session import Session
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.services.commands import Arguments, ListRequest, NameRequest


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "name", nargs="*", metavar="NAME", help="a name, KIND/NAME, pod, run ID or 'sweep-*'"
    )
    parser.add_argument("--nodes", action="store_true", help="add the verdict on every node")
    add_source_options(parser)
    add_output_option(parser, "json", "markdown")


def run(args: argparse.Namespace) -> int:
    pattern = NameRequest.of(Arguments(args.name)).as_list
    session = Session(args)
    query = pattern and _most_urgent(session, pattern, args.output == "text")
    nodes = args.nodes or args.output == "json"
    answer = session.explainer.explain(query or session.query(args.name), EVERYTHING, nodes=nodes)
    print_answer(answer, args.output, session.config.templates, session.config.links)
    return 0


def _most_urgent(session: Session, pattern: ListRequest, show_all: bool) -> Query | None:
    from whyqueued.cli import listing

    found = listing.waiting(session, pattern)
    if not found.reports:
        return None
    if show_all:
        listing.show(session, found, pattern)
        print()
    first = found.like_jobs[0][0].value.workload
    return Query.of(first.cluster, first.ref)
