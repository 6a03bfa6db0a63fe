"""Puts keys, choices, lengths of time and dates into the one spelling that the types take.

It follows the config types, so a new setting needs nothing here. Names and labels are left alone.
"""

import re
from collections.abc import Iterable

from msgspec import inspect

from whyqueued.config.dates import to_iso
from whyqueued.config.section import DATE, DURATION_PATTERN


def respell(value: object, kind: inspect.Type, path: str = "") -> object:
    """Raises `ValueError` for an unknown key or choice. A wrong type is left to msgspec."""
    match kind, value:
        case inspect.Metadata(), str() | int() if kind.extra == DATE:
            try:
                return to_iso(str(value))
            except ValueError as error:
                raise ValueError(f"{error}, at `{path}`") from None
        case inspect.Metadata(), _:
            return respell(value, kind.type, path)
        case inspect.UnionType(), _:
            for member in kind.types:
                value = respell(value, member, path)
        case inspect.StructType(), dict():
            return _section(value, kind, path)
        case inspect.CollectionType(), list():
            return [respell(each, kind.item_type, f"{path}[{i}]") for i, each in enumerate(value)]
        case inspect.DictType(), dict():
            return {k: respell(each, kind.value_type, f"{path}.{k}") for k, each in value.items()}
        case inspect.LiteralType(), str():
            return _choice(value, map(str, kind.values), "choice", path)
        case inspect.EnumType(), str():
            return _choice(value, (each.value for each in kind.cls), "choice", path)
        case inspect.StrType(), str() if kind.pattern == DURATION_PATTERN:
            return value.strip().lower()
    return value


def _section(given: dict[object, object], kind: inspect.StructType, path: str) -> object:
    fields = {field.encode_name: field.type for field in kind.fields}
    section: dict[str, object] = {}
    for written, value in given.items():
        key = _choice(str(written), fields, "key", path)
        if key in section:
            raise ValueError(f"the key `{key}` is given twice{_at(path)}")
        # A section whose every line is commented out reads as null.
        if value is not None or not isinstance(fields[key], inspect.StructType):
            section[key] = respell(value, fields[key], f"{path}.{key}".lstrip("."))
    return section


def _choice(written: str, choices: Iterable[str], what: str, path: str) -> str:
    known = {_folded(each): each for each in choices}
    if (found := known.get(_folded(written))) is not None:
        return found
    from difflib import get_close_matches

    written = written[:60]
    close = get_close_matches(_folded(written), known, n=1)
    hint = f"did you mean `{known[close[0]]}`?" if close else f"one of {', '.join(known.values())}"
    raise ValueError(f"unknown {what} `{written}`{_at(path)} ({hint})")


def _folded(word: str) -> str:
    return re.sub(r"[\s_-]", "", word).casefold()


def _at(path: str) -> str:
    return f" at `{path}`" if path else ""
