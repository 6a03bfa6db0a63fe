"""Measures the product against its targets, each baseline in the same run."""

import argparse
import compileall
import os
import platform
import sys
import tempfile
from pathlib import Path

import whyqueued
from tests.bench import dump, real_api, server, views, warm

PARTS = {"warm": warm.run, "production": real_api.run, "dump": dump.run, "server": server.run}
ON_REQUEST = {"soak": server.soak, "views": views.run}


def main():
    known = PARTS | ON_REQUEST
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(known)}; default: the first four")
    parser.add_argument("--traces", type=Path, help="a folder holding cluster-trace-gpu-v2023")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(known):
        parser.error(f"no such part: {', '.join(unknown)}")
    if options.traces and not options.traces.is_dir():
        parser.error(f"no such folder: {options.traces}")

    # As pip leaves an installed package.
    compileall.compile_dir(whyqueued.__path__[0], quiet=1)
    machine = f"{os.cpu_count()} {platform.machine()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"Python {platform.python_version()}, {machine}\n")
    print("| measure | result | target | met |\n|---|---|---|---|")
    missed = False
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            for row in known[part](Path(folder), options):
                met = {True: "yes", False: "**no**", None: "—"}[row.met]
                print(f"| {row.measure} | {row.result} | {row.target} | {met} |", flush=True)
                missed |= row.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
