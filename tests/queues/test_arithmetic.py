"""Properties of Kueue's quota tree and of Volcano's shares."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whyqueued.diagnosis.queues.kueue.ledger import Ledger
from whyqueued.diagnosis.queues.volcano.shares import Claim, shares
from whyqueued.model.kueue import ClusterQueue, Cohort, Quota

pytestmark = pytest.mark.slow

KEY = ("flavor", "gpu")
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
amounts = st.integers(0, 16)
quotas = st.builds(Quota, amounts, st.none() | amounts, st.none() | amounts)


@st.composite
def trees(draw):
    """Nested cohorts, queues below them, and requests made of those queues."""
    cohorts = []
    for cls, count in ((Cohort, st.integers(0, 3)), (ClusterQueue, st.integers(1, 4))):
        made = cohorts if cls is Cohort else []
        for index in range(draw(count)):
            parent = draw(st.sampled_from([*(each.name for each in cohorts), ""]))
            made.append(
                cls(name=str(index), cohort=parent, quotas={"flavor": {"gpu": draw(quotas)}})
            )
    names = st.sampled_from([each.name for each in made])
    return [*cohorts, *made], draw(st.lists(st.tuples(names, amounts), max_size=10))


def queues(owners):
    return [each for each in owners if isinstance(each, ClusterQueue)]


def charge(ledger, requests, sign=1):
    return ledger.charged(((name, {"flavor": {"gpu": n}}) for name, n in requests), sign)


def granted(owners, requests):
    ledger, kept = Ledger(owners), []
    for name, amount in requests:
        if amount <= ledger.free(name, *KEY):
            ledger = charge(ledger, [(name, amount)])
            kept.append((name, amount))
    return ledger, kept


def is_allowed(owners, requests):
    """Kueue's rule, stated another way: surpluses and debts are passed up the tree."""

    def balance(owner):
        quota = owner.quotas["flavor"]["gpu"]
        if isinstance(owner, Cohort):
            own = quota.nominal + sum(balance(each) for each in owners if each.cohort == owner.name)
        else:
            own = quota.nominal - sum(n for name, n in requests if name == owner.name)
        limit = quota.borrowing_limit if owner.cohort else 0
        if limit is not None and own < -limit:
            return float("-inf")
        return own if quota.lending_limit is None else min(own, quota.lending_limit)

    return all(balance(each) >= 0 for each in owners if not each.cohort)


@seeded
@given(trees())
def test_free_is_exactly_the_most_that_the_rules_allow(tree):
    owners, requests = tree
    ledger, kept = granted(owners, requests)

    for queue in queues(owners):
        free = ledger.free(queue.name, *KEY)
        assert is_allowed(owners, [*kept, (queue.name, free)])
        assert not is_allowed(owners, [*kept, (queue.name, free + 1)])


@seeded
@given(trees())
def test_the_ceiling_is_what_is_free_when_nothing_runs_and_is_never_passed(tree):
    owners, requests = tree
    ledger, _ = granted(owners, requests)

    for name in (each.name for each in queues(owners)):
        ceiling = ledger.ceiling(name, *KEY)
        assert ceiling == Ledger(owners).free(name, *KEY)
        assert 0 <= ledger.free(name, *KEY) <= ceiling - ledger.used(name, *KEY)


@seeded
@given(trees())
def test_order_does_not_matter_and_release_undoes_a_charge(tree):
    owners, requests = tree
    idle = Ledger(owners)
    busy = charge(idle, requests)

    for name in (each.name for each in queues(owners)):
        assert busy.free(name, *KEY) == charge(idle, requests[::-1]).free(name, *KEY)
        assert charge(busy, requests, -1).free(name, *KEY) == idle.free(name, *KEY)


def claims(guarantees):
    claim = st.builds(Claim, st.integers(1, 5), st.integers(0, 64), guarantees)
    return st.dictionaries(st.sampled_from("abcde"), claim, min_size=1)


@seeded
@given(st.integers(0, 128), claims(st.just(0)))
def test_shares_use_what_is_wanted_and_no_more(total, asked):
    split = shares(total, asked)

    usable = min(total, sum(each.wanted for each in asked.values()))
    assert all(split[name] <= each.wanted for name, each in asked.items())
    assert usable - len(asked) < sum(split.values()) <= usable


@seeded
@given(st.integers(0, 128), claims(st.just(0)))
def test_no_queue_left_wanting_has_less_for_its_weight_than_another(total, asked):
    split = shares(total, asked)

    for name, claim in asked.items():
        for other, rival in asked.items():
            if split[name] < claim.wanted:
                assert (split[name] + 1) * rival.weight > split[other] * claim.weight


@seeded
@given(st.integers(0, 128), claims(st.integers(0, 16)))
def test_a_guarantee_is_always_met(total, asked):
    split = shares(total, asked)

    assert all(split[name] >= each.guarantee for name, each in asked.items())
