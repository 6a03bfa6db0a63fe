"""`whyqueued check`: would it start now? Nothing is submitted or reserved."""

import argparse
import sys

from msgspec.structs import replace

from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.options import add_output_option, add_source_options, print_json
from whyqueued.cli.output import print_answer
from whyqueued.cli.session import Session
from whyqueued.diagnosis.simulation.drafts import draft_case
from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.render.phrases import plain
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
        answers = _check_file(args, session, nodes)
    if args.output == "json":
        print_json(answers[0] if len(answers) == 1 else answers)
        return 0
    for index, answer in enumerate(answers):
        print(end="\n" if index else "")
        print_answer(answer, args.output, session.config.templates)
    return 0


def _check_file(args: argparse.Namespace, session: Session, nodes: bool) -> list[Answer]:
    snapshots, _ = session.explainer.snapshots(EVERYTHING)
    if len(snapshots) > 1:
        raise UserError("Several clusters are configured. Choose one with --cluster.")
    # The API's types take a while to import, and a shape needs none.
    from whyqueued.kube.manifests import read_manifests

    records, skipped = read_manifests(args.filename, args.namespace, session.home or "default")
    for each in skipped:
        print(plain(each.reason), file=sys.stderr)
    tops = [each for each in records if isinstance(each, Pod | Controller)]
    if args.user:
        key = next(iter(session.config.owner_labels), "owner")
        tops = [replace(top, annotations=top.annotations | {key: args.user}) for top in tops]
    snapshot = snapshots[0]
    # Claims, groups and the like in the same file would be created with it.
    beside = [each for each in records if not isinstance(each, Pod | Controller)]
    snapshot = snapshot.apply(r for r in beside if not snapshot.get(type(r), r.key, r.namespace))
    cases = [
        case
        for top in tops
        if (case := draft_case(snapshot, top, session.config)).workload.pod_sets
    ]
    if not cases:
        raise UserError(f"{args.filename}: it holds no workload with a pod template that I know.")
    return [session.explainer.answer(case, EVERYTHING, nodes=nodes) for case in cases]
