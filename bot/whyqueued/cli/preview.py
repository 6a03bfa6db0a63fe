"""`whyqueued preview`: prints what the alert rules would post now, and posts nothing."""

import argparse
import sys

from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.options import add_source_options
from whyqueued.cli.session import Session
from whyqueued.demo.screen import paragraphs
from whyqueued.errors import UserError
from whyqueued.render import terminal
from whyqueued.render.macros import Macros
from whyqueued.render.phrases import plain
from whyqueued.server.preview import preview


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    session = Session(args)
    config = session.config
    if not (config.alerts.rules or config.alerts.on_call or config.alerts.idle_note_after):
        raise UserError("There is nothing to preview. Give a --config that has alerts.rules.")
    if config.access.mode is None:
        raise UserError("Nothing is posted until access.mode is set to channels, person or open.")
    _, failures = session.explainer.snapshots(EVERYTHING)
    sys.stderr.writelines(f"{plain(each.reason)}\n" for each in failures)
    found = preview(session.explainer)
    say, out = Macros("alerts/preview.j2", config.templates), terminal.console()
    for to, message in found.posts:
        out.print(terminal.styled(say("destination", to), "bold"))
        for paragraph in paragraphs(message.payload()):
            out.print(paragraph)
        out.print()
    for why, workloads in sorted(found.left_out.items()):
        out.print(terminal.styled(say(why, sorted(each.ref for each in workloads))))
    out.print(terminal.styled(say("total", len(found.posts), found.waiting)))
    return 0
