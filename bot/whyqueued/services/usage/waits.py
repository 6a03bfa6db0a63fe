"""Gathers what `waits` needs: the jobs that one audience may see, and what would have helped."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.access.filter import Visible, restrict_view
from whyqueued.config.policy import Policy
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.errors import UserError
from whyqueued.model.controllers import WorkType
from whyqueued.model.history import Category, JobRecord
from whyqueued.model.snapshot import Snapshot
from whyqueued.views import time_range, waits
from whyqueued.views.filters import DAY, Filters, Question, Sort, Window, mentions
from whyqueued.views.history_table import history_table
from whyqueued.views.site import Site
from whyqueued.views.table import CLUSTER, Column, Note, Row, Table, View, ratio

WEEK = 7 * DAY
_TYPES = {each.value: each for each in WorkType}
_WHAT_IFS = (
    CLUSTER,
    Column("change"),
    Column("pool"),
    Column("queue"),
    Column("nodes", "count"),
    Column("gpus", "GPUs"),
    Column("gpu_hours_saved", "GPU-hours"),
    Column("share_saved", "fraction"),
)
_REPLAYS = (
    CLUSTER,
    Column("since", "time"),
    Column("jobs", "count"),
    Column("actual_gpu_hours", "GPU-hours"),
    Column("replayed_gpu_hours", "GPU-hours"),
    Column("within_factor_2", "fraction"),
)


class PastJobs(NamedTuple):
    """One cluster's, every tenant's included, from the period before the one asked about on."""

    records: Sequence[JobRecord]
    snapshot: Snapshot | None = None


def window_of(question: Question, now: float, whole: Sequence[JobRecord] = ()) -> Window:
    """With no time range, the last week, or else all of `whole`."""
    if question.filters.timed or not whole:
        return question.filters.window(now, WEEK)
    return Window(min(now - 1, *(each.submitted for each in whole)), now)


def waits_view(
    question: Question,
    clusters: Mapping[str, PastJobs],
    window: Window,
    audience: Audience,
    policy: Policy,
    now: float,
    notes: Sequence[Note] = (),
) -> Visible[View]:
    filters, notes = question.filters, list(notes)
    clusters = {name: each for name, each in clusters.items() if filters.takes_cluster(name)}
    counts = {
        name: _counts(name, each, filters, audience, policy) for name, each in clusters.items()
    }
    chosen = [job for name, each in clusters.items() for job in each.records if counts[name](job)]
    jobs = [each for each in chosen if window.start <= each.submitted <= window.end]
    earlier = [e for e in chosen if window.start - window.seconds <= e.submitted < window.start]
    tables = waits.tables(jobs, earlier or None, window, now)
    if question.output == "csv":
        # With no time range an export holds all that is kept, so that it can restore the ledger.
        tables.append(history_table(jobs if filters.timed else chosen, now))
    elif jobs:
        tables += _what_ifs(clusters, counts, window, policy, question.more_nodes)
    notes += _notes(jobs, clusters, audience)
    picture = "waiting_trend" if jobs else None
    view = View("waits", tables, notes, filters, window, now, list(clusters), picture)
    return restrict_view(view, audience)


def waits_in_file(
    question: Question, records: Sequence[JobRecord], policy: Policy, now: float
) -> Visible[View]:
    """With no cluster to replay on."""
    by_cluster: dict[str, list[JobRecord]] = {}
    for each in records:
        by_cluster.setdefault(each.cluster, []).append(each)
    window = window_of(question, now, records)
    time_range.check(window, now, any_length=True)
    clusters = {name: PastJobs(each) for name, each in by_cluster.items()}
    return waits_view(question, clusters, window, EVERYTHING, policy, now)


def _counts(
    cluster: str, past: PastJobs, filters: Filters, audience: Audience, policy: Policy
) -> Callable[[JobRecord], bool]:
    in_place = _place_filter(past.snapshot, filters, policy)
    known: dict[tuple[object, ...], bool] = {}

    def counts(job: JobRecord) -> bool:
        if (key := (job.namespace, job.owner, job.type, job.gpus, job.pool)) not in known:
            sort = Sort(job.namespace, job.owner, _TYPES.get(job.type), round(job.gpus))
            seen = audience.sees(cluster, job.namespace)
            known[key] = (
                seen and filters.takes_work(sort, visible=True) and in_place(job.pool.lower())
            )
        return known[key]

    return counts


def _place_filter(
    snapshot: Snapshot | None, filters: Filters, policy: Policy
) -> Callable[[str], bool]:
    """A record names only its pool, so today's nodes say what that pool is made of."""
    hardware = replace(filters, pool=())
    pools = None
    if hardware.on_place:
        if snapshot is None:
            raise UserError(
                "`region`, `specification` and `resource` need the cluster. Try `pool=…`."
            )
        pools = {name.lower() for name in Site(snapshot, policy, hardware).by_pool}
    exact = {name.lower() for name in pools_of(snapshot, policy).by_name} if snapshot else set()

    def takes(pool: str) -> bool:
        named = (pool == word if word in exact else mentions(pool, word) for word in filters.pool)
        return (pools is None or pool in pools) and (not filters.pool or any(named))

    return takes


def _what_ifs(
    clusters: Mapping[str, PastJobs],
    counts: Mapping[str, Callable[[JobRecord], bool]],
    window: Window,
    policy: Policy,
    more_nodes: int | None,
) -> list[Table]:
    from whyqueued.diagnosis.outlook.forecast.replay import replay

    what_ifs: list[Row] = []
    replays: list[Row] = []
    for name, (records, snapshot) in clusters.items():
        period = window.start, window.end
        if not snapshot or not (
            done := replay(snapshot, policy, records, period, counts[name], more_nodes)
        ):
            continue
        replays.append(dict(zip((each.name for each in _REPLAYS), (name, *done[:-1]), strict=True)))
        for change, saved in done.savings:
            values = (name, *change, saved, ratio(saved, done.replayed_gpu_hours))
            what_ifs.append(dict(zip((each.name for each in _WHAT_IFS), values, strict=True)))
    what_ifs.sort(key=lambda row: -round(row["gpu_hours_saved"]))
    return [Table("what_ifs", _WHAT_IFS, what_ifs), Table("replays", _REPLAYS, replays)]


def _notes(
    jobs: Sequence[JobRecord], clusters: Mapping[str, PastJobs], audience: Audience
) -> Iterator[Note]:
    if not all(map(audience.sees_all, clusters)):
        yield Note("only_visible_waits")
    causes = (stretch.category for job in jobs for stretch in job.stretches)
    if jobs and all(each is Category.UNKNOWN for each in causes):
        yield Note("no_wait_causes")
    if jobs and not any(each.snapshot for each in clusters.values()):
        yield Note("no_replay")
