"""The objects in a file, a folder of files, or standard input."""

import gzip
import re
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from whyqueued.errors import UserError
from whyqueued.kube.documents import MAX_JSON_BYTES, Item, read_items
from whyqueued.model.records import Unread

_DATA = (".json", ".yaml", ".yml", ".gz", ".tgz", ".tar", ".zip", ".bz2", ".xz", ".zst")
_LOGS = re.compile(r"logs\.txt|.*\.log", re.IGNORECASE)
_HEAD_BYTES = 4096
_SAVED_FROM_A_CLUSTER = re.compile(rb"\b(items|resourceVersion|creationTimestamp)\"?:")
_MOST_NAMED = 10


class Contents(NamedTuple):
    items: list[Item]
    skipped: list[Unread]
    """The files of a folder that might have held objects, and did not."""


def contents_of(path: str) -> Contents:
    """`-` is standard input."""
    name = "standard input" if path == "-" else path
    try:
        if path == "-":
            found = Contents(read_items(sys.stdin.buffer, name), [])
        elif (place := Path(path).expanduser()).is_dir():
            found = _folder(place)
        else:
            found = Contents(_file(place), [])
    except OSError as error:
        raise UserError(f"{error.filename or name}: {error.strerror}.") from None
    if not found.items:
        reasons = "".join(f" {each.reason}" for each in found.skipped)
        raise UserError(f"{name}: it holds no Kubernetes objects.{reasons}")
    return found


def _folder(folder: Path) -> Contents:
    items, reasons = [], []
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        name = path.relative_to(folder)
        if any(part[0] == "." for part in name.parts) or _LOGS.fullmatch(path.name):
            continue
        head = _head(path)
        # Notes often sit beside dumps, but a dump may have any name.
        if path.suffix.lower() not in _DATA and b"apiVersion" not in head:
            continue
        try:
            items += _file(path)
        except UserError as error:
            # Without a damaged part of the dump, full nodes would look empty.
            if b"apiVersion" in head and _SAVED_FROM_A_CLUSTER.search(head):
                raise
            cause = str(error).removeprefix(f"{path}: ").partition(". ")[0].removesuffix(".")
            reasons.append(f"{name} was skipped: {cause}.")
    if len(reasons) > _MOST_NAMED:
        reasons[_MOST_NAMED:] = [f"{len(reasons) - _MOST_NAMED} more were skipped."]
    return Contents(items, [Unread("file", reason) for reason in reasons])


def _file(path: Path) -> list[Item]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_JSON_BYTES >> 30} GiB.")
    with path.open("rb") as stream:
        return read_items(stream, str(path))


def _head(path: Path) -> bytes:
    """How it begins, near enough to search for ASCII words. Nothing, for an archive."""
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if head.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as unpacked:
                head = unpacked.read1(_HEAD_BYTES)
        except (OSError, EOFError, zlib.error):
            return b""
    return b"" if head[257:262] == b"ustar" else head.replace(b"\0", b"")
