"""The part of a cluster that one diagnosis rests on, as one audience may have it."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import msgspec
import yaml
from msgspec.structs import replace

from whyqueued.access.audience import Audience
from whyqueued.access.scrub import scrub
from whyqueued.bundle.format import Replay
from whyqueued.bundle.pseudonyms import Pseudonyms
from whyqueued.bundle.vocabulary import linking_labels, public_words
from whyqueued.config.policy import Policy, PoolConfig
from whyqueued.config.yaml_text import load_documents
from whyqueued.diagnosis.nodes.health import broken_device_plugin
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.identity import OPERATORS_OWNER_KEYS, owner_of
from whyqueued.diagnosis.workloads.ownership import descendants
from whyqueued.model.autoscalers import NodeClaim
from whyqueued.model.controllers import Controller
from whyqueued.model.insights import Insights
from whyqueued.model.pods import Pod
from whyqueued.model.records import ConfigMap, Event, Namespace, Record, Unread
from whyqueued.model.snapshot import Snapshot
from whyqueued.model.storage import PersistentVolume, PersistentVolumeClaim, VolumeAttachment


def slice_of(case: Case, audience: Audience, insights: Insights, pool: str | None) -> Replay:
    """`pool` is the workload's, whose rules the answer shows; `insights` are the audience's."""
    snapshot = case.snapshot
    sees = cache(partial(audience.sees, snapshot.cluster))
    everything = audience.sees_all(snapshot.cluster)
    shared, own, foreign = _sorted_by_tenant(case, audience)
    owner = owner_of(case.policy, case.workload.top, case.workload.pods)
    # A personal quota counts the owner's work in every namespace.
    owning = (*case.policy.owner_labels, *OPERATORS_OWNER_KEYS, owner or "")
    names = Pseudonyms(
        sees=sees,
        scrub=cache(lambda text: scrub(text, audience, snapshot)),
        words={word: word for word in (*public_words(shared), *owning)} if foreign else {},
        labels=linking_labels(own, foreign) if foreign else (),
        shared={each.ref for each in shared},
    )
    for plugin in filter(None, map(broken_device_plugin, snapshot.nodes.values())):
        # It is known by its name, so its pseudonym must say what it is.
        names.word(plugin.name, "device-plugin")
    records = [
        *(_cleaned(each, names) for each in shared),
        *map(names.clean, (*own, *_events(case, shared))),
        *(_concealed(each, names) for each in foreign),
    ]
    empty = Snapshot(
        cluster=snapshot.cluster,
        region=snapshot.region,
        now=snapshot.now,
        unread=tuple(_unread(each, names, audience, snapshot) for each in snapshot.unread),
        stale_since=snapshot.stale_since,
        is_dump=snapshot.is_dump,
    )
    pools = tuple(
        each if everything or each.name == pool else _as_it_binds(each, owner, names)
        for each in case.policy.pools
        if each.cluster in (None, snapshot.cluster)
    )
    # The case's policy is the whole configuration, Slack's and the ticket system's included.
    rules = {
        field.name: getattr(case.policy, field.name) for field in msgspec.structs.fields(Policy)
    }
    return Replay(
        empty.apply(records),
        replace(Policy(**rules), pools=pools),
        case.workload.ref,
        insights,
    )


def _sorted_by_tenant(
    case: Case, audience: Audience
) -> tuple[list[Record], list[Record], list[Record]]:
    """The cluster's own records, those the audience may see, and other tenants'."""
    snapshot = case.snapshot
    sees = cache(partial(audience.sees, snapshot.cluster))
    family = {id(each) for each in case.workload.family}
    everything = audience.sees_all(snapshot.cluster)
    disks = {each.volume for each in snapshot.all(PersistentVolumeClaim) if sees(each.namespace)}
    shared: list[Record] = []
    own: list[Record] = []
    foreign: list[Record] = []
    for record in snapshot.records():
        if isinstance(record, Event) or (id(record) not in family and _is_over(snapshot, record)):
            continue
        match record:
            case Namespace():
                visible = sees(record.name)
            case PersistentVolume():
                visible = everything or record.name in disks or record.available
            case VolumeAttachment():
                visible = everything or record.volume in disks
            case _ if isinstance(record, ConfigMap) or not record.namespace:
                shared.append(record)
                continue
            case _:
                visible = sees(record.namespace)
        (own if visible else foreign).append(record)
    return shared, own, foreign


def _cleaned(record: Record, names: Pseudonyms) -> Record:
    if not isinstance(record, ConfigMap):
        return names.clean(record)
    data = {key: _cleaned_settings(text, names) for key, text in record.data.items()}
    return ConfigMap(name=record.name, namespace=record.namespace, data=data)


def _cleaned_settings(text: str, names: Pseudonyms) -> str:
    """Value by value, so that what is left can still be parsed. Comments are dropped."""
    try:
        (settings,) = load_documents(text)
    except ValueError:
        settings = None
    if not isinstance(settings, dict):
        return "\n".join(map(names.scrub, text.splitlines()))

    def cleaned(value: object) -> object:
        if isinstance(value, dict):
            return {cleaned(key): cleaned(each) for key, each in value.items()}
        if isinstance(value, list):
            return [cleaned(each) for each in value]
        return names.scrub(value) if isinstance(value, str) else value

    return yaml.safe_dump(cleaned(settings), sort_keys=False)


def _concealed(record: Record, names: Pseudonyms) -> Record:
    hidden = names.conceal(record)
    if isinstance(record, Namespace):
        return replace(hidden, name=names.namespace(record.name))
    return hidden


def _is_over(snapshot: Snapshot, record: Record) -> bool:
    if not isinstance(record, Pod | Controller) or not record.finished:
        return False
    below = descendants(snapshot, record)
    return all(each.finished for each in below if isinstance(each, Pod | Controller))


def _events(case: Case, shared: Sequence[Record]) -> Iterator[Event]:
    """Those of the work, of what it may refer to, and of the cluster's own objects."""
    snapshot, namespace = case.snapshot, case.workload.namespace
    family = {(each.ref.kind, each.name) for each in case.workload.family}
    others = {(each.ref.kind, each.name) for each in snapshot.all(Controller, namespace)}
    for event in snapshot.all(Event, namespace):
        about = (event.about.kind, event.about.name)
        of_other_work = event.about.kind == Pod.KIND or about in others
        if event.about.namespace == namespace and (about in family or not of_other_work):
            yield event
    for record in shared:
        about_others = isinstance(record, ConfigMap)
        yield from (e for e in snapshot.events_about(record) if e.warning or not about_others)
    # Karpenter deletes a claim that fails, and leaves only its events.
    yield from (e for e in snapshot.all(Event, "default") if e.about.kind == NodeClaim.KIND)


def _unread(unread: Unread, names: Pseudonyms, audience: Audience, snapshot: Snapshot) -> Unread:
    if unread.ref is None or audience.sees(snapshot.cluster, unread.ref.namespace):
        return names.clean(unread)
    return Unread(unread.kind, "one object makes no sense", names.conceal(unread.ref))


def _as_it_binds(pool: PoolConfig, owner: str | None, names: Pseudonyms) -> PoolConfig:
    """Another pool's rules, with nobody in them but the owner."""
    users = None if pool.users is None else tuple(u for u in pool.users if u in (owner, "*"))
    return replace(
        pool,
        users=users,
        personal_quotas={u: n for u, n in pool.personal_quotas.items() if u in (owner, "*")},
        orders=tuple(replace(each, id=names.word(each.id)) for each in pool.orders),
    )
