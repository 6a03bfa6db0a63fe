"""Compares `check` with recordings of a real Kueue. Give it their folder."""

import gzip
import json
import sys
from pathlib import Path

from tests.support.answers import check


def probes_in(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def recorded(probe):
    """A job that is admitted and whose pods get no node still waits."""
    runs = probe["outcome"] != "pending" and probe["bound"] >= probe["pods"]
    if not runs:
        return "waits", set()
    return {"admitted": "starts"}.get(probe["outcome"], "preempts"), set(probe["victims"])


def predicted(probe):
    answer = check(probe["manifest"], probe["cluster"]["items"])
    victims = {f"{each.namespace}/{each.name}" for each in answer.victims}
    return answer.outcome.replace("never", "waits"), victims


def main(folder):
    total = outcomes = victims = 0
    for path in sorted(Path(folder).glob("*.json.gz")):
        for index, probe in enumerate(probes_in(path)):
            ours, real = predicted(probe), recorded(probe)
            total, outcomes = total + 1, outcomes + (ours[0] == real[0])
            victims += ours == real
            if ours != real:
                print(f"{path.name} {index}: we say {ours}; Kueue did {real}")
    print(
        f"Of {total} probes, the outcome matches in {outcomes}, and the victims too in {victims}."
    )


if __name__ == "__main__":
    main(sys.argv[1])
