"""The kubectl commands that carry steps out, as unquoted words."""

import json
from collections.abc import Iterable

from whyqueued.model.records import Ref

Command = tuple[str, ...]


def kubectl(verb: str, ref: Ref, *options: str) -> Command:
    return ("kubectl", verb, _name(ref), *_namespace(ref.namespace), *options)


def delete(refs: Iterable[Ref], *options: str) -> tuple[Command, ...]:
    """One for each namespace, so that what they hold comes free together."""
    names: dict[str, list[str]] = {}
    for ref in refs:
        names.setdefault(ref.namespace, []).append(_name(ref))
    return tuple(
        ("kubectl", "delete", *each, *_namespace(namespace), *options)
        for namespace, each in sorted(names.items())
    )


def patch(ref: Ref, change: object) -> Command:
    """A list is a JSON patch, and a mapping a merge patch."""
    kind = "json" if isinstance(change, list | tuple) else "merge"
    return kubectl("patch", ref, "--type", kind, "-p", json.dumps(change, separators=(",", ":")))


def _name(ref: Ref) -> str:
    """With its group, since several kinds are called Job."""
    return f"{'.'.join(filter(None, (ref.kind.lower(), ref.group)))}/{ref.name}"


def _namespace(namespace: str) -> Command:
    return ("-n", namespace) if namespace else ()
