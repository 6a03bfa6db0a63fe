"""`whyqueued serve`: runs the Slack bot."""

import argparse

from whyqueued.cli.options import add_config_options
from whyqueued.cli.session import clusters_of, config_of
from whyqueued.server import logs
from whyqueued.server.process import Server


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_config_options(parser)


def run(args: argparse.Namespace) -> int:
    config = config_of(args)
    logs.configure()
    Server(config, clusters_of(args, config), args.config).run()
    return 0
