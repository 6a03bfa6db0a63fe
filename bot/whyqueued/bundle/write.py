"""Packs one answer, and the slice of the cluster that it rests on, into a zip."""

import io
from collections.abc import Mapping
from hashlib import sha256
from importlib.metadata import version
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec

from whyqueued.bundle.format import FORMAT, MANIFEST, SNAPSHOT, Manifest
from whyqueued.bundle.read import MAX_SNAPSHOT_BYTES, MAX_ZIP_BYTES
from whyqueued.errors import UserError


def pack(
    documents: Mapping[str, bytes],
    snapshot: bytes,
    *,
    pseudonymised: bool,
    differences: tuple[str, ...],
) -> bytes:
    """Refuses to write what `read_bundle` would refuse to read."""
    manifest = Manifest(
        format=FORMAT,
        written_by=f"whyqueued {version('whyqueued')}",
        snapshot_sha256=sha256(snapshot).hexdigest(),
        pseudonymised=pseudonymised,
        replay_differs_in=differences,
    )
    packed = io.BytesIO()
    with ZipFile(packed, "w") as archive:
        for name, data in {MANIFEST: readable(manifest), **documents, SNAPSHOT: snapshot}.items():
            member = ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, data, ZIP_DEFLATED)
    if len(snapshot) > MAX_SNAPSHOT_BYTES or packed.tell() > MAX_ZIP_BYTES:
        raise UserError(f"The bundle would be larger than the limit of {MAX_ZIP_BYTES >> 20} MiB.")
    return packed.getvalue()


def readable(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
