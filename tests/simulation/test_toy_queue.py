"""A queue system added from outside the package, with its wording, all in this one file."""

import pytest

from tests.support.answers import ask, causes, check
from tests.support.builders import cluster, job, node, running
from whyqueued.config.policy import Policy
from whyqueued.diagnosis import queues
from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.queues.system import Admission, QueueSystem
from whyqueued.diagnosis.simulation.engine import Simulation
from whyqueued.model.causes import Cause
from whyqueued.model.controllers import Controller
from whyqueued.model.findings import Fact, finding
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref

WORDING = """
{% block headline %}{{ f.holder|code }} has the only slot{% endblock %}
{% block detail %}One job runs at a time.{% endblock %}
{% block advice %}Wait for it.{% endblock %}
"""
SLOTTED = {"labels": {"slot": "wanted"}}


class SlotTaken(Fact, frozen=True):
    holder: str


class OneAtATime(QueueSystem):
    """Of the Jobs with its label, it runs the oldest."""

    name = "OneAtATime"
    places_pods = False

    def assess(self, case):
        if "slot" not in case.workload.top.labels or case.workload.pods:
            return None
        holders = [each for each in _members(case.snapshot) if _runs(case.snapshot, each)]
        taken = (finding(Cause.QUEUE_QUOTA_FULL, SlotTaken(each.name)) for each in holders)
        return Assessment(
            findings=tuple(taken),
            holding=True,
            needs_admission=True,
            rivals=tuple(each.ref for each in holders),
        )

    def submit(self, case):
        top = case.workload.top
        return case.snapshot.apply([top]) if case.draft and "slot" in top.labels else case.snapshot

    def admit(self, snapshot, was_placed):
        members = _members(snapshot)
        if members and not any(_runs(snapshot, each) for each in members):
            first = min(members, key=lambda each: each.created or snapshot.now)
            yield Admission(entry=first, owners=(first.ref,), apply=lambda same: same)


def _members(snapshot):
    return [each for each in snapshot.all(Controller) if "slot" in each.labels]


def _runs(snapshot, member):
    return any(isinstance(each, Pod) for each in snapshot.owned_by(member))


HOLDER = job("holder", **SLOTTED)
BUSY = [node("gpu-1"), HOLDER, running(on="gpu-1", owner=HOLDER)]
TRAIN = job("train", suspend=True, age=600, **SLOTTED)
OLDER = job("older", suspend=True, age=900, **SLOTTED)


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "facts").mkdir()
    (tmp_path / "facts" / "slot_taken.j2").write_text(WORDING)
    with queues.register(OneAtATime()):
        yield {"templates": str(tmp_path)}


def simulated_stops(answer):
    steps = (step for fix in answer.fixes if fix.simulated for step in fix.steps)
    return [{ref.name for ref in step.targets} for step in steps if step.kind == "stop"]


def test_it_can_be_the_cause(settings):
    answer = ask("train", BUSY, TRAIN, **settings)

    assert (causes(answer), answer.verdict) == (["queue_quota_full"], "wait")
    assert "`holder` has the only slot" in answer.summary


def test_fixes_are_simulated_in_its_order(settings):
    assert {"holder"} in simulated_stops(ask("train", BUSY, TRAIN, **settings))
    assert {"holder"} not in simulated_stops(ask("train", BUSY, TRAIN, OLDER, **settings))


def test_a_draft_joins_its_line(settings):
    draft = job("new", suspend=True, age=0, **SLOTTED)

    assert check(draft, node("gpu-1"), **settings).outcome == "starts"
    assert check(draft, node("gpu-1"), OLDER, **settings).outcome == "waits"


@pytest.mark.usefixtures("settings")
def test_the_simulation_settles_its_line():
    simulation = Simulation(cluster(BUSY, TRAIN, OLDER), Policy())
    order = []

    for ending in ("holder", "older"):
        simulation.finish([Ref("Job", "ml", ending, "batch")])
        order += [each.name for each in simulation.settle()]

    assert order == ["older", "train"]
