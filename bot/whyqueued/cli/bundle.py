"""`bundle`: saves one workload's answer and evidence as a zip that replays anywhere."""

import argparse
import sys
from pathlib import Path

from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.cli.options import add_source_options
from whyqueued.cli.session import Session
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.errors import UserError
from whyqueued.services.bundles import export


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("name", nargs="*", metavar="NAME", help="a name, KIND/NAME, or a pod")
    parser.add_argument("--out", metavar="FILE.zip", help="default: named after the workload")
    parser.add_argument(
        "--show-others",
        action="store_true",
        help="keep the real names of other namespaces' work, instead of pseudonyms",
    )
    add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    session = Session(args)
    case = session.explainer.locate(session.query(args.name), EVERYTHING)
    # A bundle is made to be passed on, so it holds less than the kubeconfig may read.
    own = Audience(grants=frozenset({case.workload.namespace}))
    query = Query.of(case.snapshot.cluster, case.workload.ref)
    bundle = export(session.explainer, query, EVERYTHING if args.show_others else own)
    out = args.out or bundle.filename
    if args.source and Path(out).expanduser().resolve() == Path(args.source).expanduser().resolve():
        raise UserError(f"Cannot write {out}: it is the file that is being read.")
    try:
        Path(out).expanduser().write_bytes(bundle.data)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.") from None
    print(out)
    if bundle.differences:
        print(f"A replay differs in: {', '.join(bundle.differences)}.", file=sys.stderr)
    return 0
