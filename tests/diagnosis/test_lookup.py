import dataclasses

import pytest

from tests.support.answers import explainer_for
from tests.support.builders import cluster, job, manifest, node, pending, running, stuck_job
from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.config.root import Config
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.errors import UserError
from whyqueued.services.explain import Ambiguous, Explainer, FixedSource, NotFound

RUN = "0ad3944c44eebc7a3b718447e99f4fbe"
UNREAD_KIND = manifest("example.com/v1", "Experiment", "sweep")
OBJECTS = [
    node("a", gpus=0),
    *stuck_job("llama-ft"),
    *stuck_job("twin"),
    *stuck_job("twin", namespace="vision"),
    *stuck_job("private", namespace="vision"),
    *stuck_job("run", labels={"app.kubernetes.io/instance": RUN}),
    pending("sweep-1", owner=UNREAD_KIND),
]
ML_ONLY = Audience(grants=frozenset({"ml"}))


def locate(text, audience=EVERYTHING, namespace=None):
    ref = explainer_for(*OBJECTS).locate(Query.parse(text, namespace), audience).workload.ref
    return f"{ref.namespace}/{ref.kind}/{ref.name}"


@pytest.mark.parametrize(
    "text",
    [
        "llama-ft",
        " LLaMA-FT ",
        "ml/llama-ft",
        "job/llama-ft",
        "Jobs/llama-ft",
        "job.batch/llama-ft",
        "jobs.v1.batch/llama-ft",
        "ml/job/llama-ft",
        "llama-ft-0",
        "po/llama-ft-0",
    ],
)
def test_ways_to_name_a_job(text):
    assert locate(text) == "ml/Job/llama-ft"


@pytest.mark.parametrize("text", [RUN, "0AD3944C-44EE-BC7A-3B71-8447E99F4FBE"])
def test_a_polyaxon_run_id(text):
    assert locate(text) == "ml/Job/run"


@pytest.mark.parametrize("text", ["sweep", "sweep-1", "experiment/sweep"])
def test_an_owner_that_is_known_only_from_its_pods(text):
    assert locate(text) == "ml/Experiment/sweep"


def test_an_unknown_run_id_points_at_polyaxon():
    with pytest.raises(NotFound, match=r"Polyaxon's own queue.*approval.*agent"):
        locate("f" * 32)


def test_several_matches_are_offered_unless_only_one_may_be_seen():
    with pytest.raises(Ambiguous) as error:
        locate("twin")

    assert [match.ref.namespace for match in error.value.matches] == ["ml", "vision"]
    assert locate("twin", ML_ONLY) == "ml/Job/twin"
    assert locate("twin", namespace="vision") == "vision/Job/twin"


@pytest.mark.parametrize("typed", ["lama-ft", "llama", "llama-ft-x7k2p", "deploy/llama-ft"])
def test_a_near_miss_gets_a_suggestion(typed):
    with pytest.raises(NotFound) as error:
        locate(typed)

    assert error.value.suggestions[0].ref.name == "llama-ft"


@pytest.mark.parametrize("typed", ["private", "privat", "vision/private", "private-0"])
def test_forbidden_and_missing_look_the_same(typed):
    own = [each for each in OBJECTS if each["metadata"].get("namespace") != "vision"]
    errors = []
    for objects in (OBJECTS, own):
        with pytest.raises(NotFound) as error:
            explainer_for(*objects).locate(Query.parse(typed), ML_ONLY)
        errors.append((str(error.value), error.value.suggestions))

    assert errors[0] == errors[1]


@pytest.mark.parametrize("text", ["", "/", "a//b", "a/b/c/d", "x" * 601])
def test_what_cannot_be_a_name_is_refused(text):
    with pytest.raises(UserError):
        Query.parse(text)


class Down:
    name = "west"

    def snapshot(self):
        raise UserError("west: connection refused.")


def source(name, *objects):
    return FixedSource(dataclasses.replace(cluster(*objects), cluster=name))


def test_one_cluster_down_leaves_the_others_answering():
    both = Explainer([Down(), source("east", *OBJECTS)], Config())

    assert both.explain(Query("llama-ft"), EVERYTHING).workload.cluster == "east"
    assert [gap.kind for gap in both.waiting(EVERYTHING).unread] == ["cluster west"]
    with pytest.raises(NotFound, match="connection refused"):
        both.locate(Query("absent"), EVERYTHING)


@pytest.mark.parametrize(("grant", "offered"), [("ml", True), ("east/ml", False)])
def test_another_cluster_is_offered_only_to_those_who_may_use_it(grant, offered):
    east = source("east", node("a"), running(on="a", gpus=8), *stuck_job("x"))
    both = Explainer([east, source("west", node("b"))], Config())

    answer = both.explain(Query("x"), Audience(grants=frozenset({grant})))

    assert any("`west`" in fix.summary for fix in answer.fixes) == offered


def test_list_has_work_without_pods_and_not_work_that_runs():
    fine = job("fine")
    objects = [node("a"), job("paused", suspend=True, age=9000), fine, running(on="a", owner=fine)]

    answers = explainer_for(*objects, *stuck_job("big", gpus=9)).waiting(EVERYTHING).answers

    assert [each.workload.name for each in answers] == ["paused", "big"]


def test_a_repair_starts_only_what_fits_together():
    jobs = [each for index in range(3) for each in stuck_job(f"j{index}", gpus=4)]
    queries = [Query(f"j{index}") for index in range(3)]

    assert explainer_for(node("a", cordoned=True), *jobs).would_start(queries, EVERYTHING) == 2


@pytest.mark.parametrize("text", ["job-train-58c5f", "workload/job-train-58c5f"])
def test_the_name_that_a_queue_shows_leads_to_the_job(text):
    train = job("train", suspend=True)
    entry = manifest("kueue.x-k8s.io/v1beta2", "Workload", "job-train-58c5f", owner=train, spec={})

    assert (
        explainer_for(train, entry).locate(Query.parse(text), EVERYTHING).workload.ref.name
        == "train"
    )
