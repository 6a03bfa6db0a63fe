"""The `whyqueued` command."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from whyqueued.errors import UserError

# Only the module of the command that was asked for is imported, which keeps start-up short.
_COMMANDS = {
    "explain": ("explain", "why one workload is waiting, and what would start it"),
    "list": ("listing", "everything that is waiting"),
    "triage": ("listing", "what waits by cause, and the one action that would start the most"),
    "check": ("check", "whether a manifest, or a shape such as 2x8 h100, would start now"),
    "fix": ("fix", "print a workload's manifest with a fix applied, ready to submit"),
    "bundle": ("bundle", "save the answer and its evidence as a zip for support"),
    "queue": ("queue", "who is in line, and who holds the quota"),
    "pools": ("views", "quota, usage and free room in each pool"),
    "tasks": ("views", "running work and its utilisation"),
    "users": ("views", "GPU-hours by user"),
    "disk": ("views", "nodes by writable space remaining"),
    "faults": ("views", "GPU node faults"),
    "waits": ("views", "where waiting time goes, and what would have helped"),
    "import-history": ("import_history", "add past jobs from a history file to the ledger"),
    "init": ("init", "print a configuration for the Slack bot, drafted from the cluster"),
    "preview": ("preview", "what the alert rules would post now; it posts nothing"),
    "serve": ("serve", "run the Slack bot"),
    "doctor": ("doctor", "check the configuration, cluster access, Redis and Slack"),
    "demo": ("demo", "try the Slack bot on a sample cluster, offline"),
}
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {_printable(message)}. See {self.prog} --help.\n")


def main(argv: Sequence[str] | None = None) -> int:
    # Each OpenBLAS thread reserves memory, and the forecast multiplies no large matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        args = _parse_command_line() if argv is None else parse(list(argv))
        args.own_process = argv is None
        status = int(args.run(args))
        sys.stdout.flush()
    except UserError as error:
        print(f"whyqueued: {_printable(str(error))}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    return status


def _parse_command_line() -> argparse.Namespace:
    """Importing a command's modules makes many objects and no garbage."""
    gc.disable()
    try:
        return parse(sys.argv[1:])
    finally:
        gc.freeze()
        gc.enable()


def parse(words: list[str]) -> argparse.Namespace:
    command = _take_command(words)
    if command is None:
        overview = _overview()
        overview.parse_args(["--help"] if words in ([], ["help"]) else words)
        overview.error("name a command")
    name, about = _COMMANDS[command]
    module = importlib.import_module(f"whyqueued.cli.{name}")
    parser = _Parser(prog=f"whyqueued {command}", description=f"{about[0].upper()}{about[1:]}.")
    module.add_arguments(parser, command)
    parser.set_defaults(command=command, run=module.run)
    return (parser.parse_args if command == "demo" else parser.parse_intermixed_args)(words)


def _take_command(words: list[str]) -> str | None:
    """As with kubectl, flags may stand before it."""
    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        is_value = before.startswith("-") and "=" not in before and before != "-A"
        if word in _COMMANDS and not is_value:
            return words.pop(index)
        if not word.startswith("-") and not is_value:
            break
    return None


def _overview() -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = _Parser(prog="whyqueued", description="Tells you why a GPU job is still queued.")
    parser.add_argument("--version", action="version", version=f"whyqueued {version('whyqueued')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command, (_, about) in _COMMANDS.items():
        commands.add_parser(command, help=about)
    return parser


def _printable(message: str) -> str:
    return "".join(each if each.isprintable() else " " for each in message)
