"""Objects that have been written and not yet submitted."""

from msgspec.structs import replace

from whyqueued.errors import UserError
from whyqueued.kube.decode import decode, kind_of
from whyqueued.kube.dump import items_at
from whyqueued.model.records import Record, Unread


def read_manifests(path: str, namespace: str | None, home: str) -> list[Record]:
    """As for kubectl, `namespace` must agree with the file's, and `home` stands in for neither."""
    records = []
    for api_version, kind_name, raw in items_at(path):
        kind = kind_of(api_version, kind_name)
        record = decode(kind, raw) if kind else None
        if kind is None or record is None:
            continue
        if isinstance(record, Unread):
            raise UserError(f"{path}: its {record.kind} cannot be read: {record.reason}.")
        if namespace and record.namespace not in ("", namespace):
            raise UserError(f"{path}: it names namespace {record.namespace}, not {namespace}.")
        where = (record.namespace or namespace or home) if kind.namespaced else ""
        records.append(replace(record, namespace=where, uid="", created=None, owners=()))
    return records
