"""One world from start to finish."""

from typing import NamedTuple

from tests.differential.fixes import try_fixes
from tests.differential.store import key_of, snapshot_of
from tests.differential.trials import Tally, compare_replicas, compare_verdicts
from tests.differential.world import world


class Size(NamedTuple):
    nodes: int
    probes: int
    counts: int
    """How many probes are then submitted in numbers."""
    stuck: int
    """How many of those that fit nowhere have their fixes tried."""


def run_world(scheduler, theme, seed, size):
    tally = Tally()
    objects, probes = world(theme, seed, size.nodes, size.probes)
    fitting, everything = scheduler.load(objects, probes)
    snapshot = snapshot_of(everything)
    compare_verdicts(probes, fitting, snapshot, tally)
    compare_replicas(scheduler, probes, snapshot, tally, size.counts)
    stored = {key_of(each): each for each in everything}
    stuck = [(each, stored[key_of(each)]) for each in probes if not fitting[key_of(each)[2]]]
    try_fixes(scheduler, stuck[: size.stuck], snapshot, tally)
    return tally
