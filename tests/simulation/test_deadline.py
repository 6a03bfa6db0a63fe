"""The deadline, on a clock that the test moves."""

from dataclasses import replace
from itertools import count

from tests.support.builders import cluster, node, running, stuck_job
from whyqueued.diagnosis.pipeline import case_of
from whyqueued.model.insights import Insights
from whyqueued.model.records import Ref
from whyqueued.services.diagnoser import Diagnoser

FULL = cluster(node("gpu-1"), running(on="gpu-1", gpus=8), stuck_job("train", gpus=4))


def diagnose(diagnoser, snapshot=FULL, brief=False):
    case = case_of(snapshot, snapshot.resolve(Ref("Job", "ml", "train", "batch")))
    return diagnoser.diagnose(case, Insights(), brief, nodes=False)


def test_wherever_the_deadline_falls_the_answer_is_partial_and_never_wrong():
    readings = count()
    whole = diagnose(Diagnoser(10**6, lambda: next(readings)))

    cut = [
        diagnose(Diagnoser(n, count().__next__), replace(FULL))
        for n in range(0, next(readings) - 2, 3)
    ]

    assert not whole.partial
    assert all(each.partial for each in cut[:3])
    assert {each.findings[0].cause for each in cut} <= {"capacity_full", "unknown"}
    assert any(each.partial and each.findings[0].cause == "capacity_full" for each in cut)
    assert not any(finding.never for each in cut for finding in each.findings)


def test_a_job_that_overran_costs_sweeps_that_time_once_an_hour():
    readings = count(step=10)
    diagnoser = Diagnoser(1, lambda: next(readings))

    def time_taken(snapshot):
        before = next(readings)
        assert diagnose(diagnoser, snapshot, brief=True).partial
        return next(readings) - before - 10

    fresh = [
        replace(cluster(node("gpu-1"), stuck_job("train", gpus=9)), now=FULL.now + s)
        for s in (0, 30, 3700)
    ]
    assert [time_taken(each) > 0 for each in fresh] == [True, False, True]
