"""One small world for each filter, and two in which they are mixed."""

import pytest

from tests.differential.rivals import run_rivals
from tests.differential.run import Size, run_world
from tests.differential.scheduler import real_scheduler
from tests.differential.world import MIXED, THEMES

pytestmark = pytest.mark.live

SIZE = Size(nodes=12, probes=30, counts=1, stuck=2)


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with real_scheduler(tmp_path_factory.mktemp("differential")) as real:
        yield real


@pytest.mark.parametrize(("theme", "seed"), [*((theme, 0) for theme in THEMES), (MIXED, 1)])
def test_we_agree_with_the_scheduler(scheduler, theme, seed):
    tally = run_world(scheduler, theme, seed, SIZE)

    assert tally.failures == []
    assert 0 < tally.counts["pairs that fit"] < tally.counts["pairs"]
    assert tally.counts["pairs not modelled"] < tally.counts["pairs"] / 10


@pytest.mark.parametrize("seed", [0, 1])
def test_fixes_and_drafts_hold_among_rivals_that_preempt(scheduler, seed):
    tally = run_rivals(scheduler, seed, stuck=1, drafts=2)

    assert tally.failures == []
    assert tally.counts["fixes among rivals that started it"]
