"""Packs one answer, and the slice of the cluster that it rests on, into a zip."""

import io
from collections.abc import Mapping
from hashlib import sha256
from importlib.metadata import version
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import msgspec

from whyqueued.bundle.format import FORMAT, MANIFEST, SNAPSHOT, Manifest
from whyqueued.bundle.memory import MemoryBudget
from whyqueued.bundle.read import MAX_SNAPSHOT_BYTES, MAX_ZIP_BYTES
from whyqueued.errors import UserError


def pack(
    documents: Mapping[str, bytes],
    snapshot: bytes,
    *,
    pseudonymised: bool,
    differences: tuple[str, ...],
    memory: int,
) -> bytes:
    """Refuses to write what `read_bundle` would refuse to read. That takes `memory`."""
    manifest = Manifest(
        format=FORMAT,
        written_by=f"whyqueued {version('whyqueued')}",
        snapshot_sha256=sha256(snapshot).hexdigest(),
        pseudonymised=pseudonymised,
        replay_differs_in=differences,
    )
    files = {MANIFEST: readable(manifest), **documents, SNAPSHOT: snapshot}
    packed = _zipped(files, ZIP_DEFLATED)
    if memory > MemoryBudget(len(packed)).limit:
        # It packs so well that a reader would take it for a zip bomb.
        packed = _zipped(files, ZIP_STORED)
    if len(snapshot) > MAX_SNAPSHOT_BYTES or len(packed) > MAX_ZIP_BYTES:
        raise UserError(f"The bundle would be larger than the limit of {MAX_ZIP_BYTES >> 20} MiB.")
    return packed


def _zipped(files: Mapping[str, bytes], method: int) -> bytes:
    packed = io.BytesIO()
    with ZipFile(packed, "w") as archive:
        for name, data in files.items():
            member = ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, data, method)
    return packed.getvalue()


def readable(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
