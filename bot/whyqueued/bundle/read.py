"""A saved bundle, as a zip or unpacked into a folder, back to what a diagnosis needs."""

import zlib
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import msgspec

from whyqueued.bundle.format import FORMAT, MANIFEST, SNAPSHOT, Manifest, Replay, decode
from whyqueued.bundle.memory import MemoryBudget
from whyqueued.errors import UserError

MAX_ZIP_BYTES = 64 << 20
MAX_SNAPSHOT_BYTES = 192 << 20

_MAX_MANIFEST_BYTES = 1 << 20
_AGAIN = "Download it again, or ask for a new one."
# What zipfile raises for a damaged archive is scattered over the standard library.
_DAMAGE = (
    BadZipFile,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
    zlib.error,
)

_Member = Callable[[str, int], bytes]
"""Reads one file of the bundle, up to a limit."""


class _Version(msgspec.Struct):
    format: int


def is_bundle(path: str) -> bool:
    """By its content, whatever its name. A damaged zip counts, so that it is refused as one."""
    place = Path(path).expanduser()
    try:
        if not place.is_file():
            return (place / MANIFEST).is_file()
        with place.open("rb") as stream:
            return stream.read(2) == b"PK" or place.suffix.lower() == ".zip"
    except OSError:
        return False


def read_bundle(path: str) -> Replay:
    place = Path(path).expanduser()
    try:
        if place.is_dir():
            budget = MemoryBudget()
            return _replay(lambda name, limit: _from_folder(place / name, limit, budget), budget)
        _check_size("it", size := place.stat().st_size, MAX_ZIP_BYTES)
        with place.open("rb") as stream:
            return _from_zip(stream, MemoryBudget(size))
    except OSError as error:
        raise UserError(f"{error.filename or path}: {error.strerror}.") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _from_zip(stream: IO[bytes], budget: MemoryBudget) -> Replay:
    try:
        with ZipFile(stream) as archive:
            return _replay(lambda name, limit: _unzip(archive, name, limit, budget), budget)
    except _DAMAGE:
        raise UserError(f"the zip is damaged or cut short. {_AGAIN}") from None


def _unzip(archive: ZipFile, name: str, limit: int, budget: MemoryBudget) -> bytes:
    # Unpacked and zipped again, the files sit in a folder.
    member = next((m for m in archive.infolist() if PurePosixPath(m.filename).name == name), None)
    if member is None:
        raise UserError(f"not a whyqueued bundle, or not all of one: it has no {name}.")
    if member.flag_bits & 1 or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise UserError("the zip is encrypted or packed in an unusual way. Unpack it first.")
    _check_size(f"unpacked, its {name}", member.file_size, limit)
    budget.charge_text(member.file_size)
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


def _from_folder(file: Path, limit: int, budget: MemoryBudget) -> bytes:
    _check_size(f"its {file.name}", file.stat().st_size, limit)
    budget.charge_text(file.stat().st_size)
    return file.read_bytes()


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(f"{what} is larger than the limit of {limit >> 20} MiB for a bundle.")


def _replay(member: _Member, budget: MemoryBudget) -> Replay:
    try:
        written = member(MANIFEST, _MAX_MANIFEST_BYTES)
        if (version := msgspec.json.decode(written, type=_Version).format) > FORMAT:
            raise UserError(
                f"a newer whyqueued wrote this bundle, in format {version}; this one reads "
                f"up to {FORMAT}. Upgrade whyqueued, or read summary.md in the bundle."
            )
        manifest = msgspec.json.decode(written, type=Manifest)
        data = member(SNAPSHOT, MAX_SNAPSHOT_BYTES)
        if sha256(data).hexdigest() != manifest.snapshot_sha256:
            raise UserError(f"its {SNAPSHOT} was changed after it was written. {_AGAIN}")
        return decode(data, budget)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"the bundle is damaged ({str(error)[:200]}). {_AGAIN}") from None
