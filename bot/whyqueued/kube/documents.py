"""A saved file, in JSON or YAML, to the JSON of each object in it."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from whyqueued.errors import UserError
from whyqueued.kube.wire import Wire

MAX_JSON_BYTES = 2 << 30

_JSON_START = re.compile(rb"\s*(\{\s*[\"}]|\[\s*[{\[\]]|[{\[]\s*\Z)")
_TABLE_HEADER = re.compile(r"\s*(NAME|NAMESPACE|LAST SEEN)(\s+[A-Z][-A-Z()/_]*)+[ \t]*\r?$", re.M)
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
        items = list(_items_of(_utf8(stream)))
    except RecursionError:
        raise UserError(f"{name}: nested too deep to be Kubernetes objects.") from None
    except UnicodeError:
        raise UserError(f"{name}: not UTF-8 or UTF-16 text, or cut short. {_ADVICE}") from None
    except (msgspec.DecodeError, ValueError, TypeError) as error:
        raise UserError(f"{name}: {error}") from None
    return items


def _utf8(stream: BinaryIO) -> bytes:
    """As text, a large file would take up to five times the memory."""
    data = stream.read(MAX_JSON_BYTES + 1)
    if data.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise ValueError("it is compressed. Unpack it, or give a bundle's path to --from.")
    if len(data) > MAX_JSON_BYTES:
        raise ValueError(f"larger than the limit of {MAX_JSON_BYTES >> 30} GiB.")
    encoding = json.detect_encoding(data)
    if encoding != "utf-8":
        return data.decode(encoding).encode()
    chunks = (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
    for _ in codecs.iterdecode(chunks, encoding):
        pass  # The JSON decoder does not check what it skips.
    return data


def _items_of(data: bytes) -> Iterator[Item]:
    if _JSON_START.match(data):
        yield from _json_items(data)
        return
    text = data.decode()
    if not text or text.isspace():
        raise ValueError(f"the file is empty. {_ADVICE}")
    if _TABLE_HEADER.match(text[:2000]):
        raise ValueError(f"this is kubectl's table output, which leaves too much out. {_ADVICE}")
    for document in _yaml_documents(text):
        yield from _unwrap(msgspec.Raw(document), top=True)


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
