"""The pools that concern one person."""

from collections.abc import Collection, Iterable

from whyqueued.config.policy import Policy
from whyqueued.model.report import Identity
from whyqueued.services.usage.dashboard import Dashboard
from whyqueued.views.table import View


def my_pools(
    policy: Policy,
    dashboard: Dashboard,
    names: Collection[str],
    waiting: Iterable[Identity],
    running: View,
) -> set[tuple[str, str]]:
    """By cluster and name: where their work waits or runs, and those that list them as a user."""
    found = {(each.cluster, each.pool or "") for each in waiting}
    for row in running.rows("tasks"):
        found |= {(row["cluster"], pool) for pool in (row["pool"] or "").split(", ")}
    for pool in policy.pools:
        if any(user.lower() in names for user in pool.users or ()):
            found |= {(pool.cluster or each.cluster, pool.name) for each in dashboard.snapshots}
    return found
