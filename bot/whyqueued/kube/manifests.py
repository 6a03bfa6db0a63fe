"""Objects that have been written and not yet submitted."""

from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from whyqueued.errors import UserError
from whyqueued.kube.decode import decode, kind_of
from whyqueued.kube.draft_kinds import one_run, with_doubts
from whyqueued.kube.fields import refused_fields
from whyqueued.kube.files import contents_of
from whyqueued.model.controllers import Controller
from whyqueued.model.records import Record, Unread

_MOST_NAMED = 5


class Manifests(NamedTuple):
    records: list[Record]
    skipped: list[Unread]


def read_manifests(path: str, namespace: str | None, home: str) -> Manifests:
    """As for kubectl, `namespace` must agree with the file's, and `home` stands in for neither."""
    items, skipped = contents_of(path)
    records = []
    for api_version, kind_name, raw in items:
        manifest = one_run(_accepted(path, api_version, kind_name, raw))
        kind = kind_of(api_version, manifest["kind"])
        record = decode(kind, msgspec.json.encode(manifest)) if kind else None
        if kind is None or record is None:
            continue
        if isinstance(record, Unread):
            raise UserError(f"{path}: its {record.kind} cannot be read: {record.reason}.")
        if namespace and record.namespace not in ("", namespace):
            raise UserError(f"{path}: it names namespace {record.namespace}, not {namespace}.")
        if isinstance(record, Controller):
            record = with_doubts(record, manifest)
        where = (record.namespace or namespace or home) if kind.namespaced else ""
        records.append(replace(record, namespace=where, uid="", created=None, owners=()))
    return Manifests(records, skipped)


def _accepted(path: str, api_version: str, kind: str, raw: msgspec.Raw) -> dict[str, Any]:
    """The decoder skips what it does not know, so a misspelt `limits` would ask for nothing."""
    try:
        manifest: dict[str, Any] = msgspec.json.decode(raw)
        manifest |= {"apiVersion": api_version, "kind": kind}
        problems = list(islice(refused_fields(manifest), _MOST_NAMED))
    except (RecursionError, msgspec.DecodeError) as error:
        raise UserError(f"{path}: its {kind} cannot be read: {error}.") from None
    if problems:
        said = " ".join(each if each.endswith("?") else f"{each}." for each in problems)
        raise UserError(f"{path}: Kubernetes would refuse its {kind}. {said}")
    return manifest
