"""One person's waiting work, and the pools that concern them."""

from collections.abc import Collection, Sequence

from whyqueued.access.audience import Audience
from whyqueued.config.policy import Policy
from whyqueued.diagnosis.pipeline import case_of
from whyqueued.diagnosis.stages.waiting import waiting_since, waiting_work
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.identity import owner_of
from whyqueued.model.answer import Answer
from whyqueued.services.explain import Explainer
from whyqueued.services.usage.dashboard import Dashboard
from whyqueued.views.table import View


def my_waiting(
    explainer: Explainer,
    dashboard: Dashboard,
    audience: Audience,
    names: Collection[str],
    most: int,
) -> tuple[list[Answer], int]:
    """The longest waits, and how many more there may be: only those shown are diagnosed."""
    cases = [
        case_of(snapshot, top, explainer.config)
        for snapshot in dashboard.snapshots
        for top in waiting_work(snapshot)
        if audience.sees(snapshot.cluster, top.namespace)
    ]
    left = [case for case in cases if _owner(case) in names]
    left.sort(key=lambda case: waiting_since(case.workload) or dashboard.now, reverse=True)
    answers: list[Answer] = []
    while left and len(answers) < most:
        if (answer := explainer.answer(left.pop(), audience, brief=True)).waiting:
            answers.append(answer)
    return answers, len(left)


def my_pools(
    policy: Policy,
    dashboard: Dashboard,
    names: Collection[str],
    waiting: Sequence[Answer],
    running: View,
) -> set[tuple[str, str]]:
    """By cluster and name: where their work waits or runs, and those that list them as a user."""
    found = {(each.workload.cluster, each.workload.pool or "") for each in waiting}
    for row in running.rows("tasks"):
        found |= {(row["cluster"], pool) for pool in (row["pool"] or "").split(", ")}
    for pool in policy.pools:
        if any(user.lower() in names for user in pool.users or ()):
            found |= {(pool.cluster or each.cluster, pool.name) for each in dashboard.snapshots}
    return found


def _owner(case: Case) -> str:
    return (owner_of(case.policy, case.workload.top, case.workload.pods) or "").lower()
