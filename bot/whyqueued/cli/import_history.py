"""`whyqueued import-history`: past jobs from a file into the ledger."""

import argparse
import time

from whyqueued.adapters.history_file import read_history
from whyqueued.adapters.ledger import Ledger
from whyqueued.adapters.redis import connect
from whyqueued.cli.options import add_config_options
from whyqueued.cli.session import clusters_of, config_of
from whyqueued.errors import UserError
from whyqueued.render.macros import Macros
from whyqueued.services.ledger.from_file import import_records


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("file", metavar="FILE", help="as `waits -o csv` writes it; - is stdin")
    parser.add_argument("--cluster", metavar="NAME", help="the configured cluster that it is about")
    add_config_options(parser)


def run(args: argparse.Namespace) -> int:
    from whyqueued.kube.client import connect as connect_cluster

    config = config_of(args)
    if not config.redis.url:
        raise UserError("The ledger is kept in Redis. Give a --config that sets `redis.url`.")
    records = read_history(args.file)
    clusters = [each.name or connect_cluster(each).name for each in clusters_of(args, config)]
    ledger = Ledger(connect(config.redis), config.history)
    counts = import_records(ledger, records, clusters, time.time())
    print(Macros("answer/terminal.j2", config.templates)("imported", counts))
    return 0
