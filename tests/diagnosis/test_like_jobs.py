from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whyqueued.diagnosis.workloads.like_jobs import like_jobs, matches, name_pattern

pytestmark = pytest.mark.slow

SWEEPS = {
    "lr-sweep-*": ["lr-sweep-01", "lr-sweep-2", "lr-sweep-x7k2p", "lr-sweep-bcdfg"],
    "gpt2-7b-seed*": ["gpt2-7b-seed1", "gpt2-7b-seed22"],
    "ft-*-bs*": ["ft-lr1e-4-bs32", "ft-lr0.001-bs64"],
    "nightly-*": ["nightly-29384756", "nightly-29384816"],
    "run-*": ["run-8aac02e3a62a4f0a", "run-0b1c9d77e2f34a5b"],
    "trial-*-eval": ["trial-1-eval", "trial-2-eval"],
}


def grouped(names):
    return {each.name: each.members for each in like_jobs(names, str, lambda _: None)}


def test_each_sweep_is_one_group_and_other_jobs_keep_their_names():
    alone = {name: [name] for name in ("llama-ft", "llama-eval", "resnet50")}
    wanted = SWEEPS | alone

    assert grouped([name for names in wanted.values() for name in names]) == wanted


def test_the_same_names_of_two_owners_stay_apart():
    jobs = [("a", "sweep-1"), ("b", "sweep-2"), ("a", "sweep-3")]

    groups = like_jobs(jobs, lambda job: job[1], lambda job: job[0])

    assert [each.name for each in groups] == ["sweep-*", "sweep-2"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.from_regex(r"[ab1e2]{1,3}([-.][ab1e2]{1,3}){0,3}", fullmatch=True), min_size=1))
def test_a_pattern_matches_every_name_that_it_stands_for(names):
    assert all(matches(name, name_pattern(names)) for name in names)
    assert all(matches(name, key) for key, each in grouped(names).items() for name in each)


@pytest.mark.parametrize("pattern", ["*", "a*", "*a", "a*a", "a*b*a", "ab", "**b", "ab*ba"])
def test_a_star_matches_as_in_a_shell(pattern):
    for name in ("a", "aa", "ab", "aba", "abba", "b"):
        assert matches(name, pattern) == fnmatchcase(name, pattern)
