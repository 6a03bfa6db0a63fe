"""Scores the forecast on job traces, beside the study's baselines."""

import argparse
import importlib
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from tests.backtest.product import ask

_AS_THEY_ARE = ("today", "recent", "by_class")
_CALIBRATED = ("position", "limits", "last_two")
_UNKNOWN = 180 * 86400


def _study(folder):
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    return [importlib.import_module(name) for name in ("baselines", "prototype", "replay")]


def _scores(options, row):
    """The best baseline's name and loss, the product's score, and how many got no forecast."""
    (baselines, prototype, replay), (trace, setting) = _study(options.study), row
    methods = {name: prototype.METHODS[name] for name in (*_AS_THEY_ARE, *_CALIBRATED)}
    theirs = prototype.forecasts(trace, setting, options.questions, methods)
    asked, began = theirs["asked"], theirs["began"]
    for name in _CALIBRATED:
        theirs[name] = prototype.calibrate(theirs[name], theirs["by_class"], asked, began)
    queues = replay.load(trace)
    if setting != "real":
        queues = {name: replay.replay(each, setting) for name, each in queues.items()}
    ours, issued = [], {name: {} for name in queues}
    with tempfile.TemporaryDirectory() as folder:
        for now, name, job in baselines.questions(queues, options.questions):
            earlier = issued[name] if setting == "real" or options.calibrated else {}
            seconds, kept = ask(Path(folder), queues[name], job, now, setting == "strict", earlier)
            ours.append(seconds)
            issued[name][job] = kept
    scored = slice(prototype.WARM_UP, None)
    truth = baselines.log(began - asked)[scored]
    losses = {name: baselines.score(truth, theirs[name][scored])[0] for name in methods}
    # Where it gives no forecast, it is scored as the first release's deciles of past waits.
    silent = np.array([each[0] is None for each in ours])
    logs = baselines.log(np.array([[_UNKNOWN if s is None else s for s in each] for each in ours]))
    logs[silent] = theirs["today"][silent]
    best = min(losses, key=losses.get)
    return best, losses[best], baselines.score(truth, logs[scored]), int(silent[scored].sum())


def main():
    parser = argparse.ArgumentParser(prog="make backtest", description=__doc__)
    parser.add_argument("study", type=Path, help="the folder with the baselines and data/")
    parser.add_argument("--questions", type=int, default=400, help="for each row")
    parser.add_argument("--only", default="", help="rows whose name holds this")
    parser.add_argument("--calibrated", action="store_true", help="calibrate on replays too")
    options = parser.parse_args()
    traces = sorted(p.name.removesuffix(".csv.gz") for p in options.study.glob("data/*.csv.gz"))
    if not traces:
        parser.error(f"{options.study} has no data/*.csv.gz. Name the folder with FORECAST=")
    replay = _study(options.study)[2]
    waited = [
        t for t in traces if any((q["start"] > q["submit"]).any() for q in replay.load(t).values())
    ]
    rows = [(each, setting) for each in traces for setting in ("strict", "besteffort")]
    rows += [(each, "real") for each in waited]
    rows = [each for each in rows if options.only in " ".join(each)]
    print(f"{'':24}{'best baseline':>18}{'loss':>7}{'lower by':>10}{'in range':>10}{'none':>6}")
    gains = []
    with ProcessPoolExecutor(2) as pool:
        for row, scores in zip(rows, pool.map(partial(_scores, options), rows), strict=True):
            name, theirs, (loss, inside, *_), silent = scores
            gains += [] if row[1] == "real" else [1 - loss / theirs]
            figures = f"{theirs:6.3f}{loss:7.3f}{1 - loss / theirs:10.1%}{inside:10.0%}{silent:6}"
            print(f"{' '.join(row):24}{name:>12}{figures}", flush=True)
    if gains:
        print(f"On replays the loss is lower by {np.mean(gains):.1%} on average.")


if __name__ == "__main__":
    main()
