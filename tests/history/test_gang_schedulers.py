"""Forecasts in Volcano's and KAI's queues. Jobs run two hours, and the holder has run one."""

import pytest

from tests.bundles.support import only
from tests.history.jobs import HOUR, past
from tests.queues import kueue_objects
from tests.queues.test_other_schedulers import kai, kai_queue
from tests.queues.test_volcano import NODES, TREE, gang, queue, scheduler, vcjob
from tests.support.answers import ask, check, explainer_for, text_of
from tests.support.builders import GPU, NOW, stamp
from tests.tenancy.markers import RIVAL, leaks, unzipped
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.services.bundles import export

HISTORY = past(runs=2 * HOUR)
NOWHERE = {"nodeSelector": {"model": "none"}}


def hours_left(*objects):
    start = ask("train", NODES, *objects, history=HISTORY).start
    return start.p50 and round((start.p50 - NOW) / HOUR, 1)


def holder(to="q"):
    return gang("holder", 1, 8, on=["n1"], to=to)


CASES = {
    "a capability, before the job has pods": ([queue(cap=8), holder(), gang(gpus=8)], 1),
    "a capability, once it has": ([queue(cap=8), holder(), gang(gpus=8, phase="Inqueue")], 1),
    "work ahead goes first": ([queue(cap=8), holder(), gang("ahead", gpus=8), gang(gpus=8)], 3),
    "another queue's guarantee": (
        [queue(), queue("vip", guarantee=20), holder(), gang(gpus=8)],
        1,
    ),
    "a parent's capability": (
        [
            scheduler("gang", TREE),
            [queue("root"), queue("lab", cap=8), queue(parent="lab"), queue("p", parent="lab")],
            [holder(to="p"), gang(gpus=8)],
        ],
        1,
    ),
    "a full cluster, before the job has pods": (
        [queue(), gang("holder", 4, 8, on=["n1", "n2", "n3", "n4"]), gang(replicas=2, gpus=8)],
        1,
    ),
    "an enqueued group that finds no node keeps its part of the capability": (
        [queue(cap=8), gang("ahead", gpus=8, phase="Inqueue", **NOWHERE), gang(gpus=8)],
        None,
    ),
    "use that no pod in view accounts for is never given back": (
        [queue(cap=16) | {"status": {"allocated": {GPU: 16}}}, holder(), gang(replicas=2, gpus=8)],
        None,
    ),
    "KAI's limit": (
        [kai_queue(limit=8), kai("holder", on="n1", gpus=8), kai("ahead", gpus=8), kai(gpus=8)],
        3,
    ),
    "the limit of a parent in KAI": (
        [
            [kai_queue("lab", limit=8), *(kai_queue(name, parentQueue="lab") for name in "pq")],
            [kai("holder", to="p", on="n1", gpus=8), kai(gpus=8)],
        ],
        1,
    ),
    "KAI keeps nothing for work that finds no node": (
        [
            [kai_queue(limit=8), kai("holder", on="n1", gpus=8)],
            [kai("ahead", gpus=8, **NOWHERE), kai(gpus=8)],
        ],
        1,
    ),
    "KAI queues that are each other's parents": (
        [
            [kai_queue(limit=8, parentQueue="p"), kai_queue("p", parentQueue="q")],
            [kai("holder", on="n1", gpus=8), kai(gpus=8)],
        ],
        1,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_futures_keep_to_the_queues_limits(name):
    objects, hours = CASES[name]

    assert hours_left(*objects) == hours


@pytest.mark.parametrize(("weight", "hours"), [(1, 1), (9, 2)])
def test_the_queue_that_holds_least_for_its_weight_goes_first(weight, hours):
    queues = [queue(), queue("busy", weight=weight), holder(to="busy")]
    # These have only just started.
    own = gang("own", 1, 8, on=["n2"])
    theirs = gang("theirs", 2, 8, on=["n3", "n4"], to="busy")
    for pod in (each for each in own + theirs if each["kind"] == "Pod"):
        pod["status"]["startTime"] = stamp(1)
    ahead = gang("ahead", 1, 8, to="busy", phase="Inqueue")

    left = hours_left(queues, own, theirs, ahead, gang(gpus=8, phase="Inqueue"))

    assert left == hours


def test_a_draft_waits_behind_the_line():
    line = [NODES, queue(cap=8), holder(), gang("ahead", gpus=8)]

    start = check(vcjob("new", gpus=8), *line, history=HISTORY).start

    assert (start.p50 - NOW) / HOUR == pytest.approx(3, abs=0.05)


def test_a_volcano_queue_does_not_take_the_place_of_a_kueue_queue_of_its_name():
    in_kueue = [kueue_objects.flavor(), kueue_objects.namespace(), kueue_objects.queue()]
    work = [kueue_objects.admitted("holder", 8, age=HOUR), kueue_objects.waiting(gpus=8)]

    assert hours_left(in_kueue, queue("cq"), work) == 1


def of_the_rival(objects):
    """It was submitted before the asker's."""
    moved = {"namespace": RIVAL, "creationTimestamp": stamp(2 * HOUR)}
    return [each | {"metadata": each["metadata"] | moved} for each in objects]


RIVALS_WORK = {
    "Volcano": [
        queue(cap=8),
        of_the_rival(holder() + gang("ahead", gpus=8)),
        gang(gpus=8),
    ],
    "KAI": [
        kai_queue(limit=8),
        of_the_rival(kai("holder", on="n1", gpus=8) + kai("ahead", gpus=8)),
        kai(gpus=8),
    ],
}


@pytest.mark.parametrize("system", RIVALS_WORK)
def test_a_bundle_gives_the_same_forecast_without_the_rivals_names(system):
    explainer = explainer_for(NODES, RIVALS_WORK[system], history=HISTORY)

    bundle = export(explainer, Query("train"), only("ml"))

    assert (bundle.answer.start.p50 - NOW) / HOUR == pytest.approx(3, abs=0.05)
    assert leaks(text_of(bundle.answer), unzipped(bundle.data)) == []
    assert bundle.differences == ()
