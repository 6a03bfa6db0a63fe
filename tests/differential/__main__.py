"""The long run: `python -m tests.differential`. Exits with 1 on any disagreement."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.differential.rivals import run_rivals
from tests.differential.run import Size, run_world
from tests.differential.scheduler import real_scheduler
from tests.differential.trials import Tally
from tests.differential.world import MIXED, THEMES

_SIZE = Size(nodes=20, probes=60, counts=4, stuck=4)
_ROUND = (*THEMES, MIXED, MIXED)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--pairs", type=int, default=100_000, help="stop after comparing this many")
    parser.add_argument("--seed", type=int, default=0, help="of the first world")
    parser.add_argument("--theme", choices=THEMES, help="only worlds of this kind")
    parser.add_argument("--rivals", type=int, default=25, help="then run so many busy worlds")
    args = parser.parse_args()
    total, seed = Tally(), args.seed
    with tempfile.TemporaryDirectory() as folder, real_scheduler(Path(folder)) as scheduler:
        while total.counts["pairs"] < args.pairs:
            theme = args.theme or _ROUND[seed % len(_ROUND)]
            tally = run_world(scheduler, theme, seed, _SIZE)
            total.add(_shown(f"--seed {seed} --theme {theme}", tally))
            seed += 1
        for busy in range(args.seed, args.seed + args.rivals):
            tally = run_rivals(scheduler, busy, stuck=3, drafts=2)
            total.add(_shown(f"--pairs 0 --rivals 1 --seed {busy}", tally))
        print(f"\nkube-scheduler {scheduler.version}, {seed - args.seed} worlds\n{total}")
    return 1 if total.failures else 0


def _shown(options, tally):
    print(f"{options}: {len(tally.failures)} failures", *tally.failures, sep="\n  ", flush=True)
    return tally


sys.exit(main())
