"""The one private note to whoever holds idle GPUs that others wait for."""

import pytest

from tests.alerts.workplace import DAY, OUTSIDER, stuck
from tests.support.builders import node, running
from whyqueued.model.insights import Insights

pytestmark = pytest.mark.slow

ON = {"idle_note_after": "30m"}


def notebook(name="notebook", on="gpu-01", gpus=8, owner="user-c"):
    return running(name, on=on, gpus=gpus, namespace="vision", labels={"owner": owner}, age=DAY)


def serve(work, alerts=ON, **utilization):
    readings = {("vision", name): share for name, share in utilization.items()}
    work.serve(alerts).explainer.insights = lambda _: Insights(readings, None)


def test_the_holder_gets_one_note_that_names_nobody_else(work):
    serve(work, notebook=0.02, second=0.0)
    holders = notebook(gpus=6), notebook("second", gpus=2)
    work.east.holds(node("gpu-01"), *holders, *stuck(), *stuck("eval"))

    work.sweep(after=DAY, times=3)

    (note,) = work.read(OUTSIDER)
    assert "`vision/notebook` holds 6 GPUs in pool `nvidia.com/gpu`, used 2%" in note
    assert "`vision/second`" in note
    assert "2 other jobs wait" in note
    assert not any(word in note for word in ("train", "eval", "user-a", "ml/"))
    assert "notebook" not in work.read()[0]


QUIET = {
    "it is off": ({}, {"notebook": 0.0}, stuck()),
    "the GPUs are busy": (ON, {"notebook": 0.8}, stuck()),
    "there is no reading": (ON, {}, stuck()),
    "nobody waits": (ON, {"notebook": 0.0}, []),
    "the wait is young": (ON, {"notebook": 0.0}, stuck(age=60)),
    "only the holder waits": (ON, {"notebook": 0.0}, stuck(owner="user-c")),
    "room would not help": (ON, {"notebook": 0.0}, stuck(gpus=9)),
}


@pytest.mark.parametrize(("alerts", "utilization", "waiting"), QUIET.values(), ids=QUIET)
def test_no_note_is_sent_when(work, alerts, utilization, waiting):
    serve(work, alerts, **utilization)
    work.east.holds(node("gpu-01"), notebook(), *waiting)

    work.sweep()

    assert work.read(OUTSIDER) == []


@pytest.mark.parametrize(("wanted", "notes"), [(2, 1), (4, 0)])
def test_the_note_is_sent_only_if_the_idle_gpus_would_be_enough(work, wanted, notes):
    serve(work, notebook=0.0, busy=0.9)
    holders = notebook(gpus=2), notebook("busy", gpus=6)
    work.east.holds(node("gpu-01"), *holders, *stuck(gpus=wanted))

    work.sweep()

    assert len(work.read(OUTSIDER)) == notes


def test_idle_work_in_a_pool_that_nobody_waits_for_is_left_alone(work):
    serve(work, notebook=0.0)
    pools = [node(name, labels={"agentpool": name}) for name in ("a", "b")]
    waiting = stuck(nodeSelector={"agentpool": "a"})
    work.east.holds(*pools, running(on="a", gpus=8), notebook(on="b"), *waiting)

    work.sweep()

    assert work.read(OUTSIDER) == []


def test_an_owner_label_does_not_show_the_work_to_someone_outside_its_team(work):
    serve(work, notebook=0.0)
    work.east.holds(node("gpu-01"), notebook(owner="user-a"), *stuck(owner="user-b"))

    work.sweep()

    assert work.read("UA") == []
