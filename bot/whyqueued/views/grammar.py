"""The words after a view's name, read the same way in Slack and on the command line."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec.structs import replace

from whyqueued.errors import UserError
from whyqueued.model.controllers import WorkType
from whyqueued.views import time_range
from whyqueued.views.filters import Filters, Question

MAX_LENGTH, MAX_VALUES = 1000, 50
FULL = 0.8

KEYS = {
    "region": ("regions",),
    "cluster": ("clusters", "context"),
    "pool": ("pools",),
    "specification": ("spec", "model"),
    "resource": ("resource-type",),
    "type": ("workload-type",),
    "size": ("task-size", "gpus"),
    "user": ("users", "owner"),
    "project": ("projects", "team", "namespace", "ns", "n"),
    "time": ("last", "past", "range"),
    "since": ("from",),
    "until": ("to",),
    "over": ("above",),
    "nodes": ("more-nodes",),
    "output": ("o", "format", "export"),
}
"""Each filter, and the other names it goes by."""

_KEY_OF = {name: key for key, others in KEYS.items() for name in (key, *others)}
_TYPES = {
    WorkType.DEVELOPMENT: "dev(elopment)?|notebooks?",
    WorkType.TRAINING: "train(ing)?",
    WorkType.INFERENCE: "inference|serving",
}
_FILLERS = {"", "the", "in", "for", "and", "used", "-a", "--all-namespaces"}
_PICTURES: dict[str, Literal["trend", "map"]] = {"map": "map", "trend": "trend"}
_DRAWN = {"map": ("pools",), "trend": ("pools", "users", "faults", "waits")}
_OUTPUTS: dict[str, Literal["csv", "json"]] = {"csv": "csv", "json": "json"}
_REWRITES = (
    (r"[`'\"‘’“”]", ""),
    (r"\s*(=|,|\.\.)\s*", r"\1"),
    (rf"(?<!\S)({'|'.join(_KEY_OF)}):\s*", r"\1="),
    (r"(?<![^\s=,])@", ""),
    (r"(?<=[<>])\s+|\s+(?=%)", ""),
    (r"(?<=[a-z])(?=[<>])", " "),
    (r"(?<!\S)(resource|workload|task)[ _](type|size)", r"\1-\2"),
    (r"(?<![\w-])(\d{4}-\d\d?-\d\d?) (\d\d:\d\d)", r"\1t\2"),
    (rf"(?<![^\s=])(\d+) ({time_range.UNIT})(?!\S)", r"\1\2"),
    (r"(?<!\S)(last|past) (hour|day|week|month)(?!\S)", r"1\2"),
)


def parse(view: str, words: Sequence[str], now: float) -> Question:
    given: dict[str, list[str]] = {}
    for key, value in _pairs(view, words):
        given.setdefault(key, []).extend(each for each in value.split(",") if each)
        if not given[key]:
            raise UserError(f"`{key}` needs a value, as in `{key}=…`.")
    if sum(map(len, given.values())) > MAX_VALUES:
        raise UserError(f"The filters have over {MAX_VALUES} values.")
    output, picture = (_one(key, given.pop(key, [])) for key in ("output", "picture"))
    if output and output not in _OUTPUTS:
        raise UserError(f"I cannot export as `{output}`. Try `csv` or `json`.")
    if picture and view not in _DRAWN[_PICTURES[picture]]:
        raise UserError(f"`{view}` has no {picture}. Try `pools {picture}`.")
    if view != "disk" and given.keys() & {"over", "evicted"}:
        raise UserError("`over` and `evicted` are filters of `disk` alone.")
    time, since, until, over, nodes = (
        _one(key, given.pop(key, [])) for key in ("time", "since", "until", "over", "nodes")
    )
    values = _times(time, since, until, now)
    filters = Filters(
        type=tuple(map(_type, given.pop("type", ()))),
        size=tuple(map(_size, given.pop("size", ()))),
        over=None if over is None else _share(over),
        evicted=bool(given.pop("evicted", None)),
    )
    values |= {key: tuple(sorted(set(each))) for key, each in given.items()}
    filters = replace(filters, **values)
    drawn, exported = _PICTURES.get(picture or ""), _OUTPUTS.get(output or "")
    return Question(view, filters, drawn, exported, _more_nodes(view, nodes))


def _more_nodes(view: str, word: str | None) -> int | None:
    if word is not None and view != "waits":
        raise UserError("`nodes` is for `waits` alone, which replays the period with so many more.")
    if word is not None and not re.fullmatch(r"\+?[1-9][0-9]{0,2}", word):
        raise UserError(f"`{word}` is not a number of nodes from 1 to 999. Try `nodes=2`.")
    return int(word) if word else None


def _pairs(view: str, words: Sequence[str]) -> Iterator[tuple[str, str]]:
    text = " ".join(" ".join(words).lower().split())
    if len(text) > MAX_LENGTH:
        raise UserError(f"The filters are over {MAX_LENGTH:,} characters long.")
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    rest = (word for word in text.split() if word not in _FILLERS)
    for word in rest:
        name, equals, value = word.partition("=")
        if key := _KEY_OF.get(name.lstrip("-")):
            yield key, value if equals else next(rest, "")
        elif bare := _bare(word.removeprefix("--")):
            yield bare
        elif equals or word.startswith("-"):
            known = ", ".join(f"`{each}`" for each in KEYS)
            raise UserError(f"I do not know the filter `{name}`. There are {known}.")
        else:
            yield {"users": "user", "list": "project"}.get(view, "pool"), word


def _bare(word: str) -> tuple[str, str] | None:
    if word in _OUTPUTS:
        return "output", word
    if word in ("map", "trend", "trends", "history"):
        return "picture", "map" if word == "map" else "trend"
    if word in ("evicted", "evictions"):
        return "evicted", word
    if word in ("me", "mine"):
        return "user", "me"
    if word == "full" or word.endswith("%"):
        return "over", f"{FULL:.0%}" if word == "full" else word
    return ("time", word) if time_range.looks_like_time(word) else None


def _one(key: str, values: Sequence[str]) -> str | None:
    if len(set(values)) > 1:
        raise UserError(f"Give one {key}, not both `{values[0]}` and `{values[-1]}`.")
    return values[0] if values else None


def _times(time: str | None, since: str | None, until: str | None, now: float) -> dict[str, Any]:
    if time and (since or (until and ".." in time)):
        raise UserError("Give one time range, not two.")
    last = time_range.length_of(time or since or "")
    if last == 0:
        raise UserError("That time range has no length.")
    if last and not until:
        return {"last": last}
    if time:
        since, dots, end = time.partition("..")
        until = until or (end if dots else since)
    if until and not since:
        raise UserError("Say when the time range starts, as in `since=2026-01-01`.")
    return {
        "start": time_range.span_of(since, now).start if since else None,
        "end": time_range.span_of(until, now).end if until else None,
    }


def _type(word: str) -> WorkType:
    for found, pattern in _TYPES.items():
        if re.fullmatch(pattern, word):
            return found
    raise UserError(f"`{word}` is not a type. Try `development`, `training` or `inference`.")


def _size(word: str) -> tuple[int, int | None]:
    if match := re.fullmatch(r"([<>]=?)?(\d{1,6})(?:(\+)|(?:-|\.\.)(\d{1,6}))?(?:gpus?)?", word):
        sign, plus, number = match[1], match[3], int(match[2])
        bounds = {">": (number + 1, None), ">=": (number, None)}
        low, high = (bounds | {"<": (0, number - 1), "<=": (0, number)}).get(
            sign, (number, None if plus else int(match[4] or number))
        )
        if high is None or low <= high:
            return low, high
    raise UserError(f"`{word}` is not a size in GPUs. Try `8`, `2-4`, `16+` or `<8`.")


def _share(word: str) -> float:
    match = re.fullmatch(r"(?:>=?)?(\d{1,2}(?:\.\d{1,3})?)%?", word)
    # A bare 0.8 may mean 80%.
    if match is None or (word.startswith("0.") and not word.endswith("%")):
        raise UserError(f"`{word}` is not a share of a disk. Try `over=80%`.")
    return float(match[1]) / 100
