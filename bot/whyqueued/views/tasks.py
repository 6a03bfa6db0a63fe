"""The `tasks` view: running work, with what is old and little used first."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.workloads.holders import is_idle
from whyqueued.views.site import Site, Task
from whyqueued.views.table import CLUSTER, POOL, Column, Figures, Row, Table

_LOW = 0.5

_TASKS = (
    CLUSTER,
    Column("project", heading="PROJECT"),
    Column("kind"),
    Column("name", heading="NAME"),
    Column("user", heading="USER"),
    Column("type"),
    POOL,
    Column("pods", "count"),
    Column("gpus", "GPUs", "GPUS"),
    Column("cpus", "CPUs"),
    Column("memory", "bytes"),
    Column("started", "time"),
    Column("age", "seconds", "AGE"),
    Column("gpu_utilization", "fraction", "GPU USE"),
    Column("cpu_utilization", "fraction", "CPU USE"),
    Column("idle", "flag", "IDLE"),
)
_OTHERS = (
    CLUSTER,
    POOL,
    Column("size", "GPUs", "SIZE"),
    Column("workloads", "count", "WORKLOADS"),
    Column("gpus", "GPUs", "GPUS"),
)


def figures(sites: Sequence[Site]) -> Figures:
    hidden = Counter(
        (site.cluster, _pools(site, task), task.holder.gpus)
        for site in sites
        for task in site.tasks
        if not task.visible
    )
    others = [
        {"cluster": cluster, "pool": pool, "size": size, "workloads": n, "gpus": size * n}
        for (cluster, pool, size), n in sorted(hidden.items(), key=lambda e: (-e[0][2], e[0]))
    ]
    return Figures([running(sites), Table("other_tasks", _OTHERS, others)])


def running(sites: Iterable[Site]) -> Table:
    rows = [_row(site, task) for site in sites for task in site.tasks if task.visible]
    return Table("tasks", _TASKS, sorted(rows, key=_most_wasteful_first))


def _row(site: Site, task: Task) -> Row:
    work, now, share = task.holder, site.snapshot.now, site.gpu_utilization(task.pods)
    return {
        "cluster": site.cluster,
        "project": work.ref.namespace,
        "kind": work.ref.kind,
        "name": work.ref.name,
        "user": task.sort.user,
        "type": task.sort.type,
        "pool": _pools(site, task) or None,
        "pods": work.pods,
        "gpus": work.gpus,
        "cpus": work.cpu / 1000,
        "memory": work.memory,
        "started": work.since,
        "age": None if work.since is None else max(now - work.since, 0),
        "gpu_utilization": share,
        "cpu_utilization": site.cpu_utilization(task.pods),
        "idle": None if share is None else is_idle(replace(work, gpu_utilization=share), now),
    }


def _pools(site: Site, task: Task) -> str:
    return ", ".join(sorted({pool for pod in task.pods if (pool := site.pool_of(pod))}))


def _most_wasteful_first(row: Row) -> tuple[object, ...]:
    share = row["gpu_utilization" if row["gpus"] else "cpu_utilization"]
    low = share is not None and share < _LOW
    age = row["age"] or 0
    return not row["gpus"], not row["idle"], not low, -age, row["project"], row["name"]
