"""The `faults` view: GPU nodes in trouble, now and over time."""

from collections.abc import Iterator, Mapping, Sequence

from whyqueued.views.bars import Span, bars
from whyqueued.views.filters import Window
from whyqueued.views.journal import Journal
from whyqueued.views.node_faults import JOBS_OWN_XIDS, Affected, Fault, faults_in
from whyqueued.views.readings import Xid
from whyqueued.views.site import Site
from whyqueued.views.table import CLUSTER, Column, Figures, Row, Table

_NODE = (CLUSTER, Column("node", heading="NODE"), Column("pool"))
_FAULTS = (
    *_NODE,
    Column("gpus_lost", "GPUs", "LOST"),
    Column("gpus_unavailable", "GPUs", "UNAVAIL"),
    Column("since", "time", "SINCE"),
    Column("last_seen", "time"),
    Column("duration", "seconds", "FOR"),
    Column("problems", heading="PROBLEMS", wide=True),
    Column("affected_gpus", "GPUs"),
    Column("affected", heading="WORK AFFECTED", wide=True),
)
_OUT_OF_USE = ("gpus_lost", "gpus_unavailable")
_XIDS = (
    *_NODE,
    Column("gpu", heading="GPU"),
    Column("xid", heading="XID"),
    Column("caused_by_job", "flag", "JOB'S OWN"),
    Column("new", "flag", "LAST HOUR"),
)


def figures(
    sites: Sequence[Site],
    xids: Mapping[str, Sequence[Xid]],
    journals: Mapping[str, Journal],
    window: Window,
) -> Figures:
    present: list[Row] = []
    past: list[Row] = []
    codes: list[Row] = []
    for site in sites:
        recorded = journals.get(site.cluster, Journal()).faults
        found = faults_in(site, xids.get(site.cluster, ()))
        unended = {each.node: each for each in recorded if not each.ended}
        for fault in found:
            earlier = unended.pop(fault.node, None)
            present += _row(site, fault, earlier.since if earlier else fault.since)
        for fault in (*(each for each in recorded if each.ended), *unended.values()):
            within = (fault.since or 0) <= window.end and fault.last_seen >= window.start
            if within and site.filters.takes_place(fault.place):
                past += _row(site, fault, fault.since)
        codes += _codes(site, xids.get(site.cluster, ()))
    present.sort(key=lambda row: (-row["gpus_lost"], -row["gpus_unavailable"]))
    past.sort(key=lambda row: -row["last_seen"])
    tables = [Table("faults", _FAULTS, present)]
    if journals:
        tables.append(Table("past_faults", _FAULTS, past))
    return Figures([*tables, Table("last_xids", _XIDS, codes)])


def trend(tables: Sequence[Table], window: Window) -> Table:
    """GPU-hours that faults took out of use."""
    spans = (
        Span("unavailable", row["since"], row["last_seen"], max(row[each] for each in _OUT_OF_USE))
        for table in tables
        if table.columns is _FAULTS
        for row in table.rows
        if row["since"]
    )
    return bars("fault_trend", ["unavailable"], spans, window)


def _row(site: Site, fault: Fault, since: float | None) -> Iterator[Row]:
    affected = [each for each in fault.affected if site.takes(each.work)]
    if affected or not site.filters.on_work:
        yield {
            "cluster": site.cluster,
            "node": fault.node,
            "pool": fault.place.pool,
            "gpus_lost": fault.gpus_lost,
            "gpus_unavailable": fault.gpus_unavailable,
            "since": since,
            "last_seen": fault.last_seen,
            "duration": since and fault.last_seen - since,
            "problems": "; ".join(fault.problems),
            "affected_gpus": sum(each.gpus for each in affected),
            "affected": _names(site, affected),
        }


def _names(site: Site, affected: Sequence[Affected]) -> str:
    names = sorted(f"{a.work.project}/{a.name}" for a in affected if site.sees(a.work.project))
    if hidden := len(affected) - len(names):
        names.append(f"{hidden} of other teams")
    return ", ".join(names)


def _codes(site: Site, xids: Sequence[Xid]) -> Iterator[Row]:
    """Those that are no fault of the node, or may no longer be one."""
    for xid in sorted(xids):
        node, own = site.node_named(xid.hosts) or "", xid.code in JOBS_OWN_XIDS
        chosen = node in (site.tasks_on if site.filters.on_work else site.nodes)
        if chosen and (own or not xid.new):
            yield {
                "cluster": site.cluster,
                "node": node,
                "pool": site.places[node].pool,
                "gpu": xid.gpu,
                "xid": xid.code,
                "caused_by_job": own,
                "new": xid.new,
            }
