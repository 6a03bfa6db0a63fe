"""Pool rules and orders, through `explain` and `check`."""

import pytest

from tests.support.answers import ask, causes, explainer_for, text_of
from tests.support.builders import job, node, running, stuck_job
from whyqueued.access.audience import EVERYTHING

NODES = [node(name, labels={"team": "a", "nvidia.com/gpu.product": "H100"}) for name in "ab"]
MINE = {"owner": "user-a"}
HOLDER = running("mine", on="a", gpus=4, labels=MINE)
EXPIRED = {"id": "ORD-1", "quantity": 12, "expires": "2026-01-14"}
ACTIVE = {"id": "ORD-2", "quantity": 4, "expires": "2026-01-17"}
RULES = {
    "pool_user_not_authorized": {"users": ["user-b"]},
    "pool_workload_type_not_allowed": {"workload_types": ["inference"]},
    "personal_quota_exceeded": {"personal_quotas": {"User-A": 6, "*": 99}},
    "order_expired": {"orders": [EXPIRED, ACTIVE]},
}
every_rule = pytest.mark.parametrize(("cause", "rules"), RULES.items(), ids=RULES)


def pools(rules):
    return [{"name": "train", "selector": {"team": "a"}, **rules}]


@every_rule
def test_it_is_the_main_cause_for_held_work(cause, rules):
    held = job("x", gpus=4, suspend=True, labels=MINE)

    answer = ask("x", *NODES, HOLDER, held, pools=pools(rules))

    assert causes(answer) == [cause, "suspended"]
    assert answer.findings[0].basis == "configured"


@every_rule
def test_it_is_the_main_cause_in_check(cause, rules):
    checker = explainer_for(*NODES, HOLDER, pools=pools(rules))

    assert checker.check_shape(["4", "h100"], EVERYTHING, owner="user-a").cause == cause


@every_rule
def test_it_is_only_a_finding_once_the_scheduler_has_the_pods(cause, rules):
    full = [running(on="a", gpus=4), running(on="b", gpus=8)]

    answer = ask(
        "x", *NODES, HOLDER, *full, *stuck_job("x", gpus=4, labels=MINE), pools=pools(rules)
    )

    assert causes(answer) == ["capacity_full", cause]
    assert answer.verdict == "wait"


def test_work_within_every_rule_would_start():
    rules = {"users": ["USER-A"], "workload_types": ["training"], "personal_quotas": {"*": 8}}
    checker = explainer_for(
        *NODES, HOLDER, pools=pools(rules | {"orders": [ACTIVE | {"quantity": 8}]})
    )

    answer = checker.check_shape(["4", "h100"], EVERYTHING, owner="user-a")

    assert (answer.cause, answer.remaining_quota) == ("none", 4)


def test_the_evidence_has_the_declared_rules_and_orders():
    rules = {key: value for each in RULES.values() for key, value in each.items()}

    answer = ask("mine", *NODES, HOLDER, pools=pools(rules))

    capacity, _, allowed, orders = (part.data for part in answer.evidence[3:])
    assert (capacity["total"], capacity["quota"], capacity["used"]) == (16, 4, 4)
    assert (allowed["users"], allowed["workload_types"]) == (("user-b",), ("inference",))
    assert [(each["id"], each["status"]) for each in orders["orders"]] == [
        ("ORD-1", "expired"),
        ("ORD-2", "active"),
    ]
    assert "Order `ORD-2` expires in 2 d 11 h" in text_of(answer)


def test_parts_that_cannot_be_known_say_why():
    answer = ask("x", job("x"))

    for part in answer.evidence[3:]:
        assert part.lines[0].count("— (") == 1
