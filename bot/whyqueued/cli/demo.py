"""`whyqueued demo`: sends a slash command to the Slack app over a sample cluster, offline."""

import argparse
import sys
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text

from whyqueued.demo.bot import DemoBot
from whyqueued.demo.screen import buttons, paragraphs
from whyqueued.errors import UserError
from whyqueued.render.phrases import plain

_MORE = ("eval-small", "segment-train", "list", "check 2x8 h100", "pools", "waits", "help")


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("--out", type=Path, default=Path(), metavar="FOLDER", help="for its files")
    parser.add_argument("words", nargs=argparse.REMAINDER, help="what follows /whyqueued")


def run(args: argparse.Namespace) -> int:
    console, text = Console(), " ".join(args.words) or "llama-ft"
    console.soft_wrap = not console.is_terminal
    bot = DemoBot(time.time())
    reply = bot.ask(text)
    for paragraph in (Text(f"/whyqueued {plain(text)}", "bold green"), *paragraphs(reply)):
        console.print(paragraph, end="\n\n")
    if not args.words:
        bot.click(next(each for each in buttons(reply) if each["action_id"] == "bundle"))
    for name, data in bot.slack.files.items():
        path = args.out / name
        try:
            args.out.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}. Choose a folder with --out.") from None
        console.print(Text(f"Saved {path}"))
    if not args.words:
        console.print(Text(f"\nAlso try `{_program()} demo` with: {', '.join(_MORE)}", "dim"))
    return 0


def _program() -> str:
    """As it was called: after `make demo`, it is not on the PATH."""
    return sys.argv[0] if Path(sys.argv[0]).name == "whyqueued" else "whyqueued"
