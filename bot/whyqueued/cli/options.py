"""The flags that commands share. They follow kubectl's."""

import argparse
import os
import re
import sys

import msgspec

# JSON allows these raw, and a terminal obeys them.
_TERMINAL_CONTROLS = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        metavar="FILE",
        default=os.environ.get("WHYQUEUED_CONFIG") or None,
        help="the configuration file; defaults to $WHYQUEUED_CONFIG",
    )
    parser.add_argument("--kubeconfig", metavar="FILE", help="as for kubectl")
    parser.add_argument("--context", metavar="NAME", help="as for kubectl")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    parser.add_argument(
        "--from",
        dest="source",
        metavar="PATH",
        help="read a kubectl dump, a folder of them or a bundle; - is standard input",
    )
    parser.add_argument(
        "--history",
        metavar="FILE",
        help="past jobs, as `waits -o csv` writes them, in place of Redis",
    )
    parser.add_argument("-n", "--namespace", type=str.lower, help="look in this namespace only")
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="look in all of them")
    parser.add_argument("--cluster", metavar="NAME", help="only this configured cluster")


def add_output_option(parser: argparse.ArgumentParser, *formats: str) -> None:
    choices = list(dict.fromkeys(["text", *(formats or ["json"])]))
    parser.add_argument("-o", "--output", type=str.lower, choices=choices, default="text")


def print_json(value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    sys.stdout.write(_TERMINAL_CONTROLS.sub(lambda m: f"\\u{ord(m[0]):04x}", text) + "\n")
