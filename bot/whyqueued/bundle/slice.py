"""The part of a cluster that one diagnosis rests on, as one audience may have it."""

from collections.abc import Iterator
from dataclasses import replace as replaced
from functools import cache, partial
from itertools import chain

import msgspec
from msgspec.structs import replace

from whyqueued.access.audience import Audience
from whyqueued.access.record_contents import strings_of
from whyqueued.access.text import TextFilter
from whyqueued.bundle.affinity import CrossTenantAffinity
from whyqueued.bundle.foreign_records import ForeignRecords
from whyqueued.bundle.format import Slice
from whyqueued.bundle.history import anonymous
from whyqueued.bundle.pseudonyms import Pseudonyms
from whyqueued.bundle.selection import Selection, events_of, select
from whyqueued.bundle.team_names import team_names
from whyqueued.bundle.visible_records import VisibleRecords
from whyqueued.bundle.vocabulary import public_words
from whyqueued.config.policy import Policy, PoolConfig
from whyqueued.diagnosis.nodes.health import broken_device_plugin
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.quota.pool_policy import personal_holders, personal_quota_of
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.identity import OPERATORS_OWNER_KEYS, owner_of
from whyqueued.model.hidden_usage import HiddenUsage
from whyqueued.model.insights import Insights
from whyqueued.model.records import Namespace, Record, Unread
from whyqueued.model.report import Report
from whyqueued.model.snapshot import Snapshot


def slice_of(case: Case, audience: Audience, insights: Insights, report: Report) -> Slice:
    """`insights` and `report` are the audience's."""
    snapshot = case.snapshot
    everything = audience.sees_all(snapshot.cluster)
    names = Pseudonyms(cache(partial(audience.sees, snapshot.cluster)))
    for plugin in filter(None, map(broken_device_plugin, snapshot.nodes.values())):
        # It is known by its name, so its pseudonym must say what it is.
        names.word(plugin.name, "device-plugin")
    chosen = select(case, audience)
    renamed = {} if everything else _renamed(case, chosen, report, names)
    foreign = None if everything else _foreign_records(case, chosen, renamed, names)
    text = TextFilter(audience, snapshot, case.workload.ref, names.word)
    visible = VisibleRecords(names, foreign, text)
    owner = owner_of(case.policy, case.workload.top, case.workload.pods)

    events = (each for each in events_of(case, chosen.shared) if each.about.name not in renamed)
    records = chain(
        (visible.record(_unannounced(each, renamed), renamed) for each in chosen.shared),
        map(visible.record, events),
        _tenants_records(snapshot, chosen, names, visible, foreign),
        _hidden_usage(case, owner, names) if owner and foreign else (),
    )
    empty = Snapshot(
        cluster=snapshot.cluster,
        region=snapshot.region,
        now=snapshot.now,
        unread=tuple(_unread(each, names, text, foreign) for each in snapshot.unread),
        stale_since=snapshot.stale_since,
        is_dump=snapshot.is_dump,
    )
    pools = tuple(
        each
        if everything or each.name == report.workload.pool
        else _as_it_binds(each, owner, names)
        for each in case.policy.pools
        if each.cluster in (None, snapshot.cluster)
    )
    # The case's policy is the whole configuration, Slack's and the ticket system's included.
    rules = {
        field.name: getattr(case.policy, field.name) for field in msgspec.structs.fields(Policy)
    }
    policy = replace(Policy(**rules), pools=pools)
    history = anonymous(insights.history, case, names, foreign)
    return Slice(empty, records, policy, case.workload.ref, replaced(insights, history=history))


def _renamed(case: Case, chosen: Selection, report: Report, names: Pseudonyms) -> dict[str, str]:
    # Not the workload's labels, which its owner could fill with guesses.
    said = (report.findings, report.fixes, report.notes, report.line, report.pools, report.nodes)
    answered = strings_of((*said, report.workload.pool, report.workload.queue))
    words = team_names(chosen.shared, chosen.own, case.policy.pools, answered)
    return {each: names.word(each) for each in words}


def _foreign_records(
    case: Case, chosen: Selection, renamed: dict[str, str], names: Pseudonyms
) -> ForeignRecords:
    namespaces = (each for each in chosen.own if isinstance(each, Namespace))
    return ForeignRecords(
        names,
        public=public_words(chosen.shared) - renamed.keys(),
        keys={*case.policy.owner_labels, *OPERATORS_OWNER_KEYS},
        namespace_labels={label for each in namespaces for label in each.labels.items()},
    )


def _unannounced(record: Record, renamed: dict[str, str]) -> Record:
    """A renamed queue's messages would repeat its name."""
    if record.name not in renamed:
        return record
    conditions = tuple(replace(each, message="") for each in record.conditions)
    return replace(record, conditions=conditions, annotations={}, owners=())


def _tenants_records(
    snapshot: Snapshot,
    chosen: Selection,
    names: Pseudonyms,
    visible: VisibleRecords,
    foreign: ForeignRecords | None,
) -> Iterator[Record]:
    """One namespace at a time, so that the cluster is never held twice."""
    if foreign is None:
        yield from map(visible.record, chosen.own)
        return
    others = chain.from_iterable(chosen.foreign.values())
    affinity = CrossTenantAffinity(snapshot, chain(chosen.own, others), names.sees)
    yield from (visible.record(affinity.reduced(each)) for each in chosen.own)
    # In the order of their pseudonyms, since the cluster's own order hints at the real names.
    for namespace in sorted(chosen.foreign, key=names.namespace):
        hidden = [foreign.record(affinity.reduced(each)) for each in chosen.foreign[namespace]]
        yield from sorted(hidden, key=lambda each: each.name)


def _hidden_usage(case: Case, owner: str, names: Pseudonyms) -> Iterator[HiddenUsage]:
    for pool in pools_of(case.snapshot, case.policy).by_name.values():
        if pool.declared and personal_quota_of(pool.declared, owner) is not None:
            holders = personal_holders(case, pool, owner)
            if gpus := sum(each.gpus for each in holders if not names.sees(each.ref.namespace)):
                yield HiddenUsage(name=pool.name, owner=owner, gpus=gpus)


def _unread(
    unread: Unread, names: Pseudonyms, text: TextFilter, foreign: ForeignRecords | None
) -> Unread:
    if foreign is None or unread.ref is None or names.sees(unread.ref.namespace):
        return replace(unread, reason=text.error(unread.reason))
    return replace(unread, reason="one object makes no sense", ref=foreign.value(unread.ref))


def _as_it_binds(pool: PoolConfig, owner: str | None, names: Pseudonyms) -> PoolConfig:
    """Another pool's rules, with nobody in them but the owner."""
    own = ((owner or "").lower(), "*")
    users = None if pool.users is None else tuple(u for u in pool.users if u.lower() in own)
    return replace(
        pool,
        users=users,
        personal_quotas={u: n for u, n in pool.personal_quotas.items() if u.lower() in own},
        orders=tuple(replace(each, id=names.apart(each.id, "order")) for each in pool.orders),
    )
