"""Moves the waits that Redis format 1 kept in each cluster's journal into the ledger."""

from whyqueued.adapters.history import History
from whyqueued.adapters.lease import Lease
from whyqueued.adapters.ledger import Ledger


def migrate(lease: Lease, ledger: Ledger, history: History, cluster: str) -> None:
    """Repeating it changes nothing. The journal keeps its waits until they age out."""
    old = [wait.as_record(started, cluster) for started, wait in history.journal(cluster).waits]
    if not old:
        return
    times = [each.submitted for each in old]
    # A job that is still in the cluster has a fuller record of its own.
    recorded = ledger.submitted_between(cluster, min(times) - 1, max(times) + 1)
    known = {(each.started, each.gpus) for each in recorded}
    with lease.write() as writes:
        for record in old:
            if (record.started, record.gpus) not in known:
                ledger.add_finished(writes, record)
