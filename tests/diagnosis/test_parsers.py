"""The parsers of quantities, shapes and scheduler messages, on arbitrary text."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whyqueued.diagnosis.scheduler.messages import likeliest_cause
from whyqueued.diagnosis.simulation.drafts import MAX_REPLICAS, parse_shape
from whyqueued.diagnosis.stages.refusals import read_refusal
from whyqueued.errors import UserError
from whyqueued.model.causes import Cause, Stage
from whyqueued.model.findings import Quote
from whyqueued.model.quantities import format_amount, parse_amount
from whyqueued.model.records import Ref

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=8).map("".join)


@pytest.mark.parametrize(
    ("resource", "written", "amount"),
    [
        ("cpu", "0.1", 100),
        ("cpu", ".5", 500),
        ("cpu", "+2.", 2000),
        ("cpu", "1500u", 2),
        ("cpu", "1e-3", 1),
        ("memory", "1.5Gi", 3 << 29),
        ("memory", "129e6", 129_000_000),
        ("memory", "1E", 10**18),
        ("memory", "1E3", 1000),
        ("memory", "4096m", 5),
        ("nvidia.com/gpu", "1k", 1000),
    ],
)
def test_quantities_round_up_as_the_scheduler_does(resource, written, amount):
    assert parse_amount(resource, written) == amount


@seeded
@given(st.sampled_from(["cpu", "memory", "nvidia.com/gpu"]), st.integers(0, 1 << 62))
def test_a_formatted_amount_reads_back(resource, amount):
    assert parse_amount(resource, format_amount(resource, amount)) == amount


@seeded
@given(made_of("1", "9" * 30, ".", "e", "E99", "-", "Ki", "m", "٣"))
def test_any_text_is_a_bounded_amount_or_refused(text):
    with suppress(ValueError):
        assert abs(parse_amount("cpu", text)) < 10**140


@seeded
@given(made_of("2", "x", "8", " ", ".", "h100", "cpu=", "memory=", "gpus", "×"))
def test_any_text_is_a_bounded_shape_or_refused(text):
    with suppress(UserError):
        assert 0 < parse_shape([text]).replicas <= MAX_REPLICAS


@seeded
@given(made_of("admission webhook ", '"', "exceeded quota: ", " is invalid: ", "taint", "a" * 5000))
def test_any_message_gives_a_cause_of_its_own_stage(text):
    refusal = read_refusal(Quote(Ref("Job", "ml", "x"), text))

    assert refusal is None or refusal.stage is Stage.CREATION
    assert likeliest_cause(text, {}).stage is Stage.SCHEDULING


def test_the_latest_filter_in_a_message_is_the_nearest():
    message = (
        "0/92 nodes are available: 90 node(s) didn't match Pod's node affinity/selector, "
        "2 Insufficient cpu. preemption: 2 node(s) didn't match pod anti-affinity rules."
    )

    assert likeliest_cause(message, {}) is Cause.CAPACITY_FULL
