"""`whyqueued explain`: one workload."""

import argparse

from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.options import add_output_option, add_source_options
from whyqueued.cli.output import print_answer
from whyqueued.cli.session import Session


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("name", nargs="*", metavar="NAME", help="a name, KIND/NAME, pod or run ID")
    parser.add_argument("--nodes", action="store_true", help="add the verdict on every node")
    add_source_options(parser)
    add_output_option(parser, "json", "markdown")


def run(args: argparse.Namespace) -> int:
    session = Session(args)
    nodes = args.nodes or args.output == "json"
    answer = session.explainer.explain(session.query(args.name), EVERYTHING, nodes=nodes)
    print_answer(answer, args.output, session.config.templates, session.config.links)
    return 0
