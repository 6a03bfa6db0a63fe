"""A saved file, in JSON or YAML, to the JSON of each object in it."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from whyqueued.errors import UserError
from whyqueued.kube.wire import Wire

MAX_JSON_BYTES = 2 << 30
MAX_GZIP_RATIO = 500
"""Dumps shrink to a hundredth or so. What shrank much more was made to fill the memory."""
OUT_OF_MEMORY = "there is not enough memory to read it. Save fewer namespaces, and as JSON."

_JSON_START = re.compile(rb"\s*(\{\s*[\"}]|\[\s*[{\[\]]|[{\[]\s*\Z)")
_TABLE_HEADER = re.compile(r"\s*(NAME|NAMESPACE|LAST SEEN)(\s+[A-Z][-A-Z()/_]*)+[ \t]*\r?$", re.M)
_DESCRIPTION = re.compile(r"\s*Name: .*\n(.*\n){0,3}(Namespace|Labels|Roles): ")
# What kubectl prints among its objects: standard error under 2>&1, and `cluster-info dump`'s logs.
_NOT_OBJECTS = re.compile(
    rb"^==== START logs for container (?s:.*?)(?:==== END logs for container [^\n]*|\Z)"
    rb"|^(?:Warning:|[Ee]rror:|Error from server|No resources found|[EIW]\d{4} \d\d:).*",
    re.MULTILINE,
)
_ARCHIVE = re.compile(rb"PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|(?s:.{257})ustar")
_BETWEEN_DOCUMENTS = re.compile(rb"(?<=\})\s*\n(?=\{)")
# How kubectl begins nearly every object. Matching it saves one of three passes over the file.
_USUAL_HEAD = re.compile(
    rb'\{\s*"apiVersion":\s*"([\w./-]+)",\s*"kind":\s*"(\w+)(?<!List)",\s*"metadata"'
)
_CHUNK = 1 << 20
_ADVICE = "Save it with kubectl get … -o json or -o yaml."


class _Envelope(Wire):
    api_version: Any = None
    kind: Any = None
    items: list[msgspec.Raw] | None = None


_envelope = msgspec.json.Decoder(_Envelope).decode

Item = tuple[str, str, msgspec.Raw]
"""An object's apiVersion, kind and JSON."""


def read_items(stream: BinaryIO, name: str) -> list[Item]:
    try:
        return _items_of(_utf8(_unpacked(stream)))
    except RecursionError:
        raise UserError(f"{name}: nested too deep to be Kubernetes objects.") from None
    except MemoryError:
        raise UserError(f"{name}: {OUT_OF_MEMORY}") from None
    except UnicodeError:
        raise UserError(f"{name}: not UTF-8 or UTF-16 text, or cut short. {_ADVICE}") from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise UserError(f"{name}: the compressed file is damaged or truncated.") from None
    except (msgspec.DecodeError, ValueError, TypeError) as error:
        raise UserError(f"{name}: {error}") from None


def _unpacked(stream: BinaryIO) -> bytes:
    too_large = f"larger than the limit of {MAX_JSON_BYTES >> 30} GiB."
    # A file on disk has had its size checked, and is read much faster in one piece.
    is_file = isinstance(stream, io.BufferedReader) and Path(str(stream.name)).is_file()
    data = stream.read() if is_file else _read_within(stream, MAX_JSON_BYTES, too_large)
    if data.startswith(b"\x1f\x8b"):
        most = len(data) * MAX_GZIP_RATIO + _CHUNK
        swells = f"it unpacks to over {MAX_GZIP_RATIO} times its size. If it is a dump, unpack it."
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as unpacking:
            limit, problem = min((most, swells), (MAX_JSON_BYTES, too_large))
            data = _read_within(unpacking, limit, problem)
    if _ARCHIVE.match(data):
        raise ValueError("it is an archive. Unpack it, or give a bundle's path to --from.")
    return data


def _read_within(stream: BinaryIO | gzip.GzipFile, limit: int, problem: str) -> bytes:
    """`read(limit)` would reserve the whole limit at once."""
    whole = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        if whole.tell() + len(chunk) > limit:
            raise ValueError(problem)
        whole.write(chunk)
    return whole.getvalue()


def _utf8(data: bytes) -> bytes:
    """As text, a large file would take up to five times the memory."""
    encoding = json.detect_encoding(data)
    if encoding != "utf-8":
        return data.decode(encoding).encode()
    if not data.isascii():
        chunks = (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
        for _ in codecs.iterdecode(chunks, encoding):
            pass  # The JSON decoder does not check what it skips.
    return data


def _items_of(data: bytes) -> list[Item]:
    if _JSON_START.match(data):
        try:
            return _json_items(data)
        except ValueError:
            if not _NOT_OBJECTS.search(data):
                raise
    # Line breaks stay, so that a message about the rest names the right line.
    cleaned = _NOT_OBJECTS.sub(lambda found: b"\n" * found[0].count(b"\n"), data)
    if _JSON_START.match(cleaned):
        return _json_items(cleaned)
    text = cleaned.decode()
    if not data.strip():
        raise ValueError(f"the file is empty. {_ADVICE}")
    if _TABLE_HEADER.match(text[:2000]):
        raise ValueError(f"this is kubectl's table output, which leaves too much out. {_ADVICE}")
    if _DESCRIPTION.match(text[:2000]):
        raise ValueError(f"this is kubectl describe output, which leaves too much out. {_ADVICE}")
    return [item for each in _yaml_documents(text) for item in _unwrap(msgspec.Raw(each), top=True)]


def _json_items(data: bytes) -> list[Item]:
    try:
        try:
            return list(_unwrap(msgspec.Raw(data), top=True))
        except msgspec.DecodeError as error:
            if "trailing characters" not in str(error):
                raise
        # Several outputs of kubectl, appended to one file.
        parts = _BETWEEN_DOCUMENTS.split(data)
        return [item for part in parts for item in _unwrap(msgspec.Raw(part), top=True)]
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise ValueError("the JSON is truncated. Save the dump again.") from None
        raise ValueError(f"not valid JSON: {error}.") from None


def _unwrap(raw: msgspec.Raw, *, top: bool, parent: _Envelope | None = None) -> Iterator[Item]:
    if not top and (head := _USUAL_HEAD.match(raw)):
        yield head[1].decode(), head[2].decode(), raw
        return
    try:
        envelope = _envelope(raw)
    except msgspec.ValidationError:
        yield from _unwrap_array(raw, top=top)
        return
    kind, api_version = envelope.kind, envelope.api_version
    if parent and not kind:
        # The API's own lists name the kind once, as in PodList.
        kind, api_version = str(parent.kind or "").removesuffix("List"), parent.api_version
    if envelope.items is not None or str(kind).endswith("List"):
        if top and not kind:
            # kubectl writes `kind` after the items, so a cut YAML list is valid but lacks it.
            raise ValueError("the list ends before its kind: the file is truncated.")
        for item in envelope.items or ():
            yield from _unwrap(item, top=False, parent=envelope)
    elif kind:
        yield str(api_version or ""), str(kind), raw
    elif top:
        raise ValueError(f"it holds no Kubernetes objects, or is truncated. {_ADVICE}")


def _unwrap_array(raw: msgspec.Raw, *, top: bool) -> Iterator[Item]:
    try:
        items = msgspec.json.decode(raw, type=list[msgspec.Raw])
    except msgspec.ValidationError:
        if top:
            raise ValueError(
                f"it holds no Kubernetes objects, or is truncated. {_ADVICE}"
            ) from None
        return
    for item in items:
        yield from _unwrap(item, top=False)


def _yaml_documents(text: str) -> Iterator[bytes]:
    from whyqueued.config.yaml_text import load_documents

    for document in load_documents(text):
        if document is not None:
            yield msgspec.json.encode(document)
