"""`whyqueued check`: would it start now? Nothing is submitted or reserved."""

import argparse

from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.drafts import drafts_in
from whyqueued.cli.options import add_output_option, add_source_options, print_json
from whyqueued.cli.output import print_answer
from whyqueued.cli.session import Session
from whyqueued.errors import UserError
from whyqueued.services.commands import Arguments, CheckRequest


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("shape", nargs="*", metavar="SHAPE", help="such as 2x8 h100 memory=64Gi")
    parser.add_argument("-f", "--filename", metavar="FILE", help="a manifest; - is standard input")
    parser.add_argument("--user", help="whose work it is, for a pool's user list and quotas")
    parser.add_argument("--nodes", action="store_true", help="add the verdict on every node")
    add_source_options(parser)
    add_output_option(parser)


def run(args: argparse.Namespace) -> int:
    if bool(args.shape) == bool(args.filename):
        raise UserError("Give either a manifest with -f FILE, or a shape such as 2x8 h100.")
    if args.filename == args.source == "-":
        raise UserError("Only one of -f and --from can read standard input.")
    # A slip of the keyboard should not cost a read of the cluster.
    asked = CheckRequest.of(Arguments(args.shape, args.namespace)) if args.shape else None
    session, nodes = Session(args), args.nodes or args.output == "json"
    if asked:
        namespace = asked.namespace or session.home
        answers = [
            session.explainer.check_shape(asked.shape, EVERYTHING, namespace, args.user, nodes)
        ]
    else:
        cases = drafts_in(args.filename, session, args.namespace, args.user)
        answers = [session.explainer.answer(each, EVERYTHING, nodes=nodes) for each in cases]
    if args.output == "json":
        print_json(answers[0] if len(answers) == 1 else answers)
        return 0
    for index, answer in enumerate(answers):
        print(end="\n" if index else "")
        print_answer(answer, args.output, session.config.templates)
    return 0
