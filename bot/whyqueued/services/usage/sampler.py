"""Adds the present to the history. Every replica may: each second is counted once."""

from collections.abc import Sequence

from whyqueued.config.root import Config
from whyqueued.config.section import seconds
from whyqueued.errors import UserError
from whyqueued.model.nodes import Node
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.usage.sources import Usage
from whyqueued.views.demand import waiting_in
from whyqueued.views.filters import Window
from whyqueued.views.history import one_second_of
from whyqueued.views.journal import advance
from whyqueued.views.readings import Xid
from whyqueued.views.site import Site

# In intervals. A sample stands for the time since the one before, unless that is a gap.
_SOONEST, _LATEST = 0.5, 3


def sample(usage: Usage, snapshot: Snapshot, config: Config) -> None:
    """A cluster that is not fully known leaves a gap."""
    site, now, history = Site(snapshot, config), snapshot.now, usage.history
    if snapshot.stale_since or not snapshot.sees_all_pods or not snapshot.knows(Node):
        return
    waiting = waiting_in(site)
    usage.bound_for[site.cluster] = {(each.ref, each.uid): each.pool for each in waiting}
    interval = seconds(config.history.interval)
    elapsed = now - history.sampled_until(site.cluster)
    if elapsed < _SOONEST * interval:
        return
    hopeless = usage.cannot_start(site.cluster, [each.uid for each in waiting])
    demand = [each for each in waiting if each.uid not in hopeless]
    xids = _xids(usage, snapshot)
    history.record(
        site.cluster,
        Window(now - (elapsed if elapsed <= _LATEST * interval else interval), now),
        one_second_of(site, demand),
        lambda journal: advance(journal, site, xids, now - history.retention),
    )


def _xids(usage: Usage, snapshot: Snapshot) -> Sequence[Xid]:
    try:
        return usage.xids(snapshot)
    except UserError:
        return ()
