"""`whyqueued init`: prints a configuration drafted from the cluster."""

import argparse
import sys
from pathlib import Path

import msgspec

from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.options import add_source_options, print_json
from whyqueued.cli.session import Session, clusters_of
from whyqueued.config.access import check_channel
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.schema import config_schema
from whyqueued.errors import UserError
from whyqueued.kube.credentials import context_name
from whyqueued.model.snapshot import Snapshot
from whyqueued.server.draft import draft_config
from whyqueued.services.survey import Survey


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_source_options(parser)
    parser.add_argument("--channel", metavar="ID", help="the Slack channel to answer in")
    parser.add_argument("--helm", action="store_true", help="print it as the chart's values")
    parser.add_argument(
        "--schema", action="store_true", help="print the file's JSON Schema, for editors"
    )


def run(args: argparse.Namespace) -> int:
    if args.schema:
        print_json(config_schema())
        return 0
    channel = _channel(args.channel) if args.channel else None
    session = Session(args)
    snapshots, failures = session.explainer.snapshots(EVERYTHING)
    if failures:
        raise UserError(" ".join(each.reason for each in failures))
    configured = clusters_of(args, session.config)
    if args.source:
        clusters = [ClusterConfig(name=each.cluster or None) for each in snapshots]
    else:
        clusters = [_pinned(*each) for each in zip(configured, snapshots, strict=True)]
    surveys = [Survey(each) for each in snapshots]
    sys.stdout.write(draft_config(list(zip(clusters, surveys, strict=True)), channel, args.helm))
    return 0


def _channel(given: str) -> str:
    try:
        check_channel(given.strip())
    except ValueError as error:
        raise UserError(f"--channel: {error}.") from None
    return given.strip()


def _pinned(cluster: ClusterConfig, snapshot: Snapshot) -> ClusterConfig:
    """The file must mean this cluster from any folder, whatever the current context becomes."""
    path = cluster.kubeconfig and str(Path(cluster.kubeconfig).expanduser().absolute())
    return msgspec.structs.replace(
        cluster, name=snapshot.cluster, kubeconfig=path, context=context_name(cluster)
    )
