"""What the trials on a real Kueue and a real Volcano share."""

import contextlib
import io
import tempfile
from pathlib import Path

from tests.differential.trials import Tally
from whyqueued.cli.main import main as whyqueued


def printed(plane, *words):
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()),
    ):
        status = whyqueued([*words, "--kubeconfig", plane.kubeconfig])
    assert status == 0, words
    return out.getvalue()


def try_worlds(start_cluster, try_one, first_seed, worlds):
    """Prints the tally, and gives the exit status. `start_cluster` is given a folder."""
    tally = Tally()
    with tempfile.TemporaryDirectory() as folder, start_cluster(Path(folder)) as plane:
        for seed in range(first_seed, first_seed + worlds):
            try_one(plane, seed, tally)
    print(tally)
    return 1 if tally.failures else 0
