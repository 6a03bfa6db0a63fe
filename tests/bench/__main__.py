"""Measures the product beside its first release, in the same run."""

import argparse
import os
import platform
import sys
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from tests.bench import dump, history, real_api, server, views, warm
from tests.bench.api_standin import api_standin
from tests.bench.baseline import COMMIT, versions

# The server's churn changes the cluster, so it comes after whatever else reads that.
PARTS = {
    "warm": warm.run,
    "server": server.run,
    "production": real_api.run,
    "dump": dump.run,
    "history": history.run,
}
ON_REQUEST = {"requests": real_api.requests, "soak": server.soak, "views": views.run}
_USING_THE_STAND_IN = {"warm", "server", "soak"}


class Run:
    """What the parts share."""

    def __init__(self, options, folder, stack):
        self.nodes, self.traces = options.nodes, options.traces
        self.versions = versions(folder / "baseline")
        self._folder, self._stack = folder, stack

    @cached_property
    def api(self):
        return self._stack.enter_context(api_standin(self._folder, self.nodes))

    def stop_api(self):
        self._stack.close()
        self.__dict__.pop("api", None)


def main():
    known = PARTS | ON_REQUEST
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(known)}; default: the first five")
    parser.add_argument("--traces", type=Path, help="a folder holding cluster-trace-gpu-v2023")
    parser.add_argument("--nodes", type=int, default=5000, help="of the synthetic cluster")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(known):
        parser.error(f"no such part: {', '.join(unknown)}")
    if options.traces and not options.traces.is_dir():
        parser.error(f"no such folder: {options.traces}")
    if options.nodes < 5 * server.COMMANDS:
        parser.error(f"--nodes must be at least {5 * server.COMMANDS}")

    machine = f"{os.cpu_count()} {platform.machine()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"Python {platform.python_version()}, {machine}, {options.nodes:,} nodes\n")
    print(f"| measure | now | at {COMMIT} | times better |\n|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        run = Run(options, Path(folder), stack)
        for part in (each for each in known if each in (options.parts or PARTS)):
            if part not in _USING_THE_STAND_IN:
                run.stop_api()
            with tempfile.TemporaryDirectory() as scratch:
                for row in known[part](Path(scratch), run):
                    ratio = f"{row.ratio}, **missed**" if row.met is False else row.ratio
                    print(
                        f"| {row.measure} | {row.result} | {row.baseline} | {ratio} |", flush=True
                    )
                    missed |= row.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
