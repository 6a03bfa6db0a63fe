"""A filter added from outside the package, with its wording, all in this one file."""

import pytest

from tests.support.answers import explainer_for
from tests.support.builders import NAMESPACE, cluster, node, pending
from whyqueued.access.audience import EVERYTHING
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.diagnosis.scheduler.filters.check import Check
from whyqueued.diagnosis.scheduler.filters.registry import register_filter
from whyqueued.model.causes import Cause
from whyqueued.model.findings import Rejection

WORDING = """
{% block headline %}it needs a water-cooled machine{% endblock %}
{% block detail %}Its machines have {{ f.has }} cooling.{% endblock %}
{% block advice %}Ask for one.{% endblock %}
{% block reason %}{{ f.has }} cooling{% endblock %}
"""


class WrongCooling(Rejection, frozen=True):
    CAUSE = Cause.NODE_SELECTOR_MISMATCH

    has: str


def cooling(pod, snapshot):
    if not (wanted := pod.labels.get("cooling")):
        return None
    has = {name: state.node.labels["cooling"] for name, state in snapshot.nodes.items()}
    return Check(rejected={n: (WrongCooling(kind),) for n, kind in has.items() if kind != wanted})


@pytest.fixture
def ask(tmp_path):
    (tmp_path / "facts").mkdir()
    (tmp_path / "facts" / "wrong_cooling.j2").write_text(WORDING)
    remove = register_filter("cooling", cooling)

    def ask(*kinds):
        nodes = [node(f"n{i}", labels={"cooling": kind}) for i, kind in enumerate(kinds)]
        objects = cluster(*nodes, pending("hot", gpus=8, labels={"cooling": "water"}))
        asked = explainer_for(objects, templates=str(tmp_path))
        return asked.explain(Query("hot", namespace=NAMESPACE), EVERYTHING, nodes=True)

    yield ask
    remove()


def test_it_rules_out_nodes_and_is_counted_like_any_other(ask):
    answer = ask("air", "water", "air")

    assert answer.schedulable_replicas == 1
    assert [(each.constraint, each.nodes) for each in answer.funnel][-1] == ("cooling", 1)
    assert [each.reasons for each in answer.nodes] == [("air cooling",), (), ("air cooling",)]


def test_it_can_be_the_cause(ask):
    answer = ask("air")

    assert (answer.cause, answer.never) == (Cause.NODE_SELECTOR_MISMATCH, True)
    assert "water-cooled" in answer.summary


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(ValueError, match="host ports"):
        register_filter("host ports", cooling)
