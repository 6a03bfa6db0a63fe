"""A snapshot from saved `kubectl get` output: a file, a folder of them, or standard input."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import msgspec

from whyqueued.errors import UserError
from whyqueued.kube.decode import decode, kind_of
from whyqueued.kube.documents import MAX_JSON_BYTES, Item, read_items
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
    return snapshot_of(items_at(path))


def items_at(path: str) -> list[Item]:
    """`-` is standard input."""
    name = "standard input" if path == "-" else path
    try:
        items = (
            read_items(sys.stdin.buffer, name) if path == "-" else _read(Path(path).expanduser())
        )
    except OSError as error:
        raise UserError(f"{error.filename or name}: {error.strerror}.") from None
    if not items:
        raise UserError(f"{name}: it holds no Kubernetes objects.")
    return items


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


def _read(path: Path) -> list[Item]:
    if path.is_dir():
        files = sorted(each for each in path.rglob("*") if each.is_file())
        shown = [f for f in files if not any(p[0] == "." for p in f.relative_to(path).parts)]
        dumps = [each for each in shown if each.suffix.lower() in (".json", ".yaml", ".yml")]
        # Notes and logs often sit beside dumps, but a dump may have any name.
        others = [each for each in shown if each not in dumps and _may_be_dump(each)]
        return [item for each in dumps + others for item in _read(each)]
    if path.stat().st_size > MAX_JSON_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_JSON_BYTES >> 30} GiB.")
    with path.open("rb") as stream:
        return read_items(stream, str(path))


def _may_be_dump(path: Path) -> bool:
    with path.open("rb") as stream:
        return b"apiVersion" in stream.read(512).replace(b"\0", b"")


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
