"""The two versions that are compared: this tree, and the first release taken from git."""

import compileall
import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple

import whyqueued

COMMIT = "4507e17"
_ROOT = Path(__file__).parents[2]


class Version(NamedTuple):
    python: list[str]
    """The command that starts a Python in which `whyqueued` is this version."""

    def run(self, *arguments):
        command = [*self.python, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=_ROOT)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout


def versions(folder):
    """The baseline, then this tree. Both are compiled, as pip leaves an installed package."""
    archive = ["git", "-C", _ROOT, "archive", COMMIT, "bot/whyqueued", "templates"]
    packed = subprocess.run(archive, capture_output=True)
    if packed.returncode:
        sys.exit(f"The baseline is commit {COMMIT}, so the benchmark needs a full git clone.")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as files:
        files.extractall(folder, filter="data")
    (folder / "templates").rename(folder / "bot" / "whyqueued" / "templates")
    for package in (folder / "bot", whyqueued.__path__[0]):
        compileall.compile_dir(package, quiet=1)
    # Neither version may profit from what the user's own runs have cached, or add to it.
    start = ["env", f"TMPDIR={folder}"]
    path = f"PYTHONPATH={os.fspath(folder / 'bot')}"
    old, new = Version([*start, path, sys.executable]), Version([*start, sys.executable])
    assert str(folder) in old.run("-c", "import whyqueued; print(whyqueued.__file__)")
    return old, new
