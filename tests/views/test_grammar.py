import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.builders import NOW
from whyqueued.errors import UserError
from whyqueued.views import grammar, time_range
from whyqueued.views.filters import DAY, HOUR, Filters, Question, mentions
from whyqueued.views.spelling import spelled

pytestmark = pytest.mark.slow

TODAY = NOW - 12 * HOUR


def parse(text):
    view, *words = text.split(" ")
    question = grammar.parse(view, words, NOW)
    time_range.check(question.filters.window(NOW, DAY), NOW)
    return question


FILTERS = {
    "tasks 7d": Filters(last=7 * DAY),
    "tasks last 7 days": Filters(last=7 * DAY),
    "tasks past week": Filters(last=7 * DAY),
    "tasks --since 1h30m": Filters(last=1.5 * HOUR),
    "tasks 24H": Filters(last=DAY),
    "tasks yesterday": Filters(start=TODAY - DAY, end=TODAY),
    "tasks 2026-01-14": Filters(start=TODAY - DAY, end=TODAY),
    "tasks 2026/1/13..2026/1/14": Filters(start=TODAY - 2 * DAY, end=TODAY),
    "tasks from 2026-01-13 to 2026-01-14": Filters(start=TODAY - 2 * DAY, end=TODAY),
    "tasks since 2026-01-15 09:00": Filters(start=TODAY + 9 * HOUR),
    "tasks since=2026-01-15T09:00+02:00": Filters(start=TODAY + 7 * HOUR),
    "tasks pool: Train": Filters(pool=("train",)),
    "tasks in train": Filters(pool=("train",)),
    "tasks gpu": Filters(pool=("gpu",)),
    "tasks -n nlp --namespace=vision": Filters(project=("nlp", "vision")),
    "tasks cluster=arn:aws:eks:x/y": Filters(cluster=("arn:aws:eks:x/y",)),
    "tasks workload type notebook": Filters(type=("development",)),
    "tasks size=8,2-4,16+": Filters(size=((8, 8), (2, 4), (16, None))),
    "tasks size > 8": Filters(size=((9, None),)),
    "tasks mine": Filters(user=("me",)),
    "users @user-b user-a": Filters(user=("user-a", "user-b")),
    "users a@example.com": Filters(user=("a@example.com",)),
    "disk over 80 %": Filters(over=0.8),
    "disk >80% used": Filters(over=0.8),
    "disk full evictions 24h": Filters(over=0.8, evicted=True, last=DAY),
}


@pytest.mark.parametrize(("text", "expected"), FILTERS.items(), ids=FILTERS)
def test_filters_as_people_type_them(text, expected):
    assert parse(text).filters == expected
    assert parse(f"{text.split()[0]} {spelled(expected)}").filters == expected


def test_a_picture_and_an_export_may_stand_anywhere():
    assert parse("pools csv train map") == Question("pools", Filters(pool=("train",)), "map", "csv")
    assert parse("users history -o json") == Question("users", Filters(), "trend", "json")


REFUSED = {
    "tasks colour=red": "filter `colour`",
    "tasks pool=": "needs a value",
    "tasks 01/02/2026": "not a time",
    "tasks 2026-02-30": "not a time",
    "tasks 2027-01-01": "future",
    "tasks 2026-01-10..2026-01-02": "ends before",
    "tasks 500d": "at most 400 days",
    "tasks since=0001-01-01": "at most 400 days",
    "tasks 0h": "no length",
    "tasks 7d 24h": "one time",
    "tasks size=big": "not a size",
    "tasks type=batch": "not a type",
    "tasks over=80%": "`disk` alone",
    "disk over=0.8": "not a share",
    "tasks map": "has no map",
    "tasks -o xml": "cannot export",
    "tasks user=" + ",".join(map(str, range(51))): "over 50 values",
    "tasks " + "x" * 1001: "1,000 characters",
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.items(), ids=[each[:30] for each in REFUSED])
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        parse(text)


PIECES = [*grammar.KEYS, *"=,:<>% ", "..", "7d", "9999-12-31", "2026-01-01", "t99", "8", "now", "²"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6))
def test_any_text_is_refused_or_gives_a_window_in_the_past(pieces):
    try:
        filters = parse("disk " + "".join(pieces)).filters
    except UserError:
        return
    window = filters.window(NOW, DAY)
    assert window.start < window.end <= NOW


@pytest.mark.parametrize(
    ("word", "found"), [("a100", True), ("8xa100", True), ("4xa100", False), ("a10", False)]
)
def test_a_specification_matches_whole_model_numbers(word, found):
    assert mentions("8 × NVIDIA-A100-80GB", word) is found
