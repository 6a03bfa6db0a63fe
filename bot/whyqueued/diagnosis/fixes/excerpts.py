"""The lines of a manifest that a patch changes, before and after.

The server never reads a whole manifest, so the old values come from the decoded workload.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

import yaml
from jsonpatch import JsonPatchException, JsonPointerException, apply_patch
from jsonpointer import JsonPointer

from whyqueued.diagnosis.fixes.patches import known_fields
from whyqueued.diagnosis.workloads.workload import Workload
from whyqueued.model.controllers import Controller
from whyqueued.model.report import Patch
from whyqueued.model.volcano import JOB_GROUP, QUEUE_ANNOTATION

Path = tuple[str, ...]

_ABSENT: Any = object()
_UNREAD = "(as it is now)"


class Excerpt(NamedTuple):
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


def excerpt(workload: Workload, patch: Patch | None) -> Excerpt:
    """YAML, each part below a comment that says where it stands. The two sides have like parts."""
    if not patch:
        return Excerpt()
    paths = [_path(each[key]) for each in patch for key in ("from", "path") if key in each]
    known = _known(workload)
    before = _as_manifest(known, paths)
    for path in paths:
        if path[-1] != "-" and not any(path[: len(each)] == each for each in known):
            _parent(before, path)[path[-1]] = _UNREAD
    after = deepcopy(before)
    for operation in patch:
        with suppress(JsonPatchException, JsonPointerException):
            apply_patch(after, [deepcopy(operation)], in_place=True)
    places: dict[Path, dict[Path, None]] = {}
    for path in map(_whole_list, paths):
        split = -2 if path[-2:-1] in (("requests",), ("limits",)) else -1
        places.setdefault(path[:split], {})[path[split:]] = None
    return Excerpt(*(tuple(_lines(side, places)) for side in (before, after)))


def _known(workload: Workload) -> dict[Path, Any]:
    """The fields of the manifest that were decoded. Those with empty values are not written."""
    top = workload.top
    known: dict[str, Any] = {"/metadata/labels": top.labels}
    if isinstance(top, Controller):
        known["/spec/managedBy"] = top.managed_by
        if top.group == JOB_GROUP:
            known["/spec/queue"] = top.annotations.get(QUEUE_ANNOTATION)
        if top.suspend_path:
            known[top.suspend_path] = top.suspended
    for written in filter(None, (each.written for each in workload.pod_sets)):
        known |= dict.fromkeys(written.count_paths, written.count)
        if written.path and written.shape:
            known[f"{written.path.removesuffix('/spec')}/metadata/annotations"] = (
                written.annotations
            )
            known |= {f"{written.path}/{k}": v for k, v in known_fields(written).items()}
    return {_path(pointer): value for pointer, value in known.items()}


def _as_manifest(known: dict[Path, Any], changed: Sequence[Path]) -> dict[str, Any]:
    manifest: dict[str, Any] = {}
    for path, value in known.items():
        if value:
            _parent(manifest, path)[path[-1]] = deepcopy(value)
    for path in changed:
        _parent(manifest, _whole_list(path))
    return manifest


def _parent(manifest: dict[str, Any], path: Path) -> Any:
    """Makes what is missing on the way. A list that is not known stands as a map of indexes."""
    node: Any = manifest
    for token in path[:-1]:
        if isinstance(node, list):
            node.extend({} for _ in range(int(token) + 1 - len(node)))
        node = node[int(token)] if isinstance(node, list) else node.setdefault(token, {})
    return node


def _lines(manifest: dict[str, Any], places: dict[Path, dict[Path, None]]) -> Iterator[str]:
    for place, fields in places.items():
        shown: dict[str, Any] = {}
        for field in fields:
            value = JsonPointer.from_parts(place + field).resolve(manifest, _ABSENT)
            if value is not _ABSENT:
                _parent(shown, field)[field[-1]] = value
        where = "".join(f"[{each}]" if each.isdecimal() else f".{each}" for each in place)
        yield f"# in {where[1:]}"
        if shown:
            yield from yaml.safe_dump(shown, sort_keys=False, width=200).splitlines()
        else:
            yield f"# (no {', '.join(field[-1] for field in fields)})"


def _whole_list(path: Path) -> Path:
    """An entry that is added to a list, or taken from it, is shown with the others."""
    return path[:-1] if path[-1] == "-" or path[-1].isdecimal() else path


def _path(pointer: str) -> Path:
    return tuple(JsonPointer(pointer).parts)
