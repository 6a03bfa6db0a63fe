"""`whyqueued doctor`: checks what the server needs."""

import argparse

from rich.console import Console
from rich.text import Text

from whyqueued.cli.options import add_config_options
from whyqueued.cli.session import clusters_of, config_of
from whyqueued.errors import UserError
from whyqueued.render.phrases import plain
from whyqueued.server.doctor import check_all

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "bold red"}


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_config_options(parser)


def run(args: argparse.Namespace) -> int:
    config, console = config_of(args), Console(soft_wrap=True)
    failed = []
    for part, level, text in check_all(config, clusters_of(args, config)):
        console.print(Text.assemble((f"{level:5}", _COLOURS[level]), f"{part:8}{plain(text)}"))
        if level == "fail":
            failed.append(part)
    if failed:
        raise UserError(f"Checks failed for {', '.join(dict.fromkeys(failed))}.")
    return 0
