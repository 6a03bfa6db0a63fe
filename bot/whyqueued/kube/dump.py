"""A snapshot from saved `kubectl get` output: a file, a folder of them, or standard input."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

import msgspec

from whyqueued.errors import UserError
from whyqueued.kube.decode import decode, kind_of
from whyqueued.kube.documents import OUT_OF_MEMORY, Item
from whyqueued.kube.files import contents_of
from whyqueued.kube.wire import Object, Wire
from whyqueued.model.records import Event, Record, Unread
from whyqueued.model.snapshot import Snapshot


class _Heartbeat(Wire):
    last_heartbeat_time: datetime | None = None


class _Heartbeats(Wire):
    conditions: tuple[_Heartbeat, ...] | None = None


class _Beating(Wire):
    status: _Heartbeats | None = None


def read_dump(path: str) -> Snapshot:
    try:
        items, skipped = contents_of(path)
        snapshot = snapshot_of(items)
    except MemoryError:
        raise UserError(f"{path}: {OUT_OF_MEMORY}") from None
    return replace(snapshot, unread=(*snapshot.unread, *skipped))


def snapshot_of(items: Iterable[Item]) -> Snapshot:
    latest: dict[tuple[str, str, str], tuple[Record, msgspec.Raw]] = {}
    unread: set[Unread] = set()
    now = 0.0
    for api_version, kind_name, raw in items:
        kind = kind_of(api_version, kind_name)
        record = decode(kind, raw) if kind else None
        if kind is None or record is None:
            continue
        if isinstance(record, Unread):
            unread.add(record)
            continue
        if kind.namespaced and not record.namespace:
            record = msgspec.structs.replace(record, namespace="default")
        now = max(now, _heartbeat(raw) if kind_name == "Node" else 0.0, _moment(record))
        key = (type(record).__name__, record.namespace, record.key)
        if key not in latest or _recency(raw) > _recency(latest[key][1]):
            latest[key] = record, raw
    # Ties between equal choices must not depend on the order in the file.
    snapshot = Snapshot(now=now, is_dump=True).apply(latest[key][0] for key in sorted(latest))
    return replace(snapshot, unread=tuple(sorted(unread, key=repr)))


def _moment(record: Record) -> float:
    return record.last if isinstance(record, Event) else record.created or 0.0


def _heartbeat(raw: msgspec.Raw) -> float:
    try:
        status = msgspec.json.decode(raw, type=_Beating).status or _Heartbeats()
    except msgspec.ValidationError:
        return 0.0
    beats = [each.last_heartbeat_time for each in status.conditions or ()]
    return max((beat.timestamp() for beat in beats if beat), default=0.0)


def _recency(raw: msgspec.Raw) -> tuple[int, str, bytes]:
    """Of two copies of an object the later version wins, whichever comes first in the file."""
    try:
        version = msgspec.json.decode(raw, type=Object).metadata.resource_version
    except msgspec.ValidationError:
        version = ""
    return len(version), version, bytes(raw)
