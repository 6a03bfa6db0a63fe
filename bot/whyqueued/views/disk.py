"""The `disk` view: nodes by the room left for what pods write, least first."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from whyqueued.views.evictions import Eviction, evictions_in
from whyqueued.views.filters import Window
from whyqueued.views.journal import Journal
from whyqueued.views.readings import Disks, Filesystem
from whyqueued.views.site import Site
from whyqueued.views.table import CLUSTER, POOL, Column, Figures, Note, Row, Table

POD_MOUNTS = (
    "/var/lib/kubelet",
    "/var/lib/containerd",
    "/var/lib/containers",
    "/var/lib/docker",
    "/mnt/stateful_partition",
    "/local",
)
"""Where distributions put what pods write, when that is not on one of `PARENT_MOUNTS`."""
PARENT_MOUNTS = ("/var/lib", "/var", "/")
_TOP_PODS = 100

_NODE = Column("node", heading="NODE")
_NODES = (
    CLUSTER,
    _NODE,
    POOL,
    Column("writable", "bytes", "WRITABLE"),
    Column("size", "bytes", "SIZE"),
    Column("used", "fraction", "USED"),
    Column("mountpoint"),
    Column("evictions", "count", "EVICTIONS"),
    Column("state", heading="STATE"),
)
_POD = (Column("project", heading="PROJECT"), Column("pod", heading="POD"))
_PODS = (CLUSTER, _NODE, *_POD, Column("written", "bytes", "WRITTEN"))
_WHY = (Column("at", "time", "WHEN"), Column("cause", heading="SHORT OF"))
_EVICTIONS = (CLUSTER, _NODE, *_POD, *_WHY)


def figures(
    sites: Sequence[Site],
    disks: Mapping[str, Disks],
    journals: Mapping[str, Journal],
    window: Window,
) -> Figures:
    nodes: list[Row] = []
    pods: list[Row] = []
    evicted: list[Row] = []
    unsampled = 0
    for site in sites:
        read = disks.get(site.cluster, Disks())
        evictions = _evictions(site, journals.get(site.cluster, Journal()), window)
        rows = list(_nodes(site, read.filesystems, evictions))
        if site.cluster in disks:
            unsampled += sum(row["writable"] is None for row in rows)
        chosen = {row["node"]: row for row in rows if _passes(site, row)}
        nodes += chosen.values()
        pods += (
            _pod(site, name, pod.namespace, pod.name) | {"written": written}
            for name in chosen
            for pod in site.pods_on(name)
            if (written := read.pods.get((pod.namespace, pod.name)))
        )
        evicted += (
            _pod(site, e.node, e.work.project, e.pod) | {"at": e.at, "cause": e.cause}
            for e in evictions
            if e.node in chosen
        )
    nodes.sort(key=_least_room_first)
    pods.sort(key=lambda row: -row["written"])
    evicted.sort(key=lambda row: -row["at"])
    notes = [Note("unsampled_disks", {"nodes": unsampled})] if unsampled else []
    if disks and not any(each.pods for each in disks.values()):
        notes.append(Note("no_pod_disks"))
    tables = [Table("disks", _NODES, nodes), Table("top_pods", _PODS, pods[:_TOP_PODS])]
    return Figures([*tables, Table("evictions", _EVICTIONS, evicted)], notes)


def _evictions(site: Site, journal: Journal, window: Window) -> list[Eviction]:
    known = {each.id: each for each in (*evictions_in(site), *journal.evictions)}
    return [
        each
        for each in known.values()
        if each.at and window.start <= each.at <= window.end and site.takes(each.work)
    ]


def _nodes(
    site: Site, filesystems: Sequence[Filesystem], evictions: Sequence[Eviction]
) -> Iterator[Row]:
    mounted: dict[str | None, list[Filesystem]] = defaultdict(list)
    for each in filesystems:
        mounted[site.node_named(each.hosts)].append(each)
    counts = Counter(each.node for each in evictions)
    for name, state in site.nodes.items():
        if site.filters.on_work and name not in site.tasks_on and not counts[name]:
            continue
        disk = _for_pods(mounted[name])
        pressure = "short of disk" if state.node.is_true("DiskPressure") else ""
        yield {
            "cluster": site.cluster,
            "node": name,
            "pool": site.places[name].pool,
            "writable": disk and _writable(disk),
            "size": disk and disk.size,
            "used": disk and round(1 - disk.available / disk.size, 9),
            "mountpoint": disk and disk.mountpoint,
            "evictions": counts[name],
            "state": "read-only" if disk and disk.read_only else pressure,
        }


def _for_pods(filesystems: Sequence[Filesystem]) -> Filesystem | None:
    """Of several that pods write to, the one that fills first."""
    for mounts in (POD_MOUNTS, *zip(PARENT_MOUNTS)):
        if found := [each for each in filesystems if each.mountpoint in mounts]:
            return min(found, key=_writable)
    return None


def _writable(disk: Filesystem) -> float:
    return 0 if disk.read_only else disk.available


def _passes(site: Site, row: Row) -> bool:
    over = site.filters.over
    if over is not None and (row["used"] is None or row["used"] <= over):
        return False
    return bool(row["evictions"]) or not site.filters.evicted


def _pod(site: Site, node: str, namespace: str, name: str) -> Row:
    named = {"project": namespace, "pod": name}
    hidden = {"project": None, "pod": "(another team's)"}
    return {"cluster": site.cluster, "node": node} | (named if site.sees(namespace) else hidden)


def _least_room_first(row: Row) -> tuple[float, bool, int]:
    room = math.inf if row["writable"] is None else row["writable"]
    return room, not row["state"], -row["evictions"]
