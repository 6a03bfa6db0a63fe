"""The small words that templates are built from: names, amounts, times and lists."""

import re
import shlex
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from whyqueued.diagnosis.workloads.like_jobs import like_jobs
from whyqueued.model.answer import ListRow
from whyqueued.model.causes import Stage
from whyqueued.model.findings import Holder, Quote
from whyqueued.model.quantities import format_amount, is_accelerator, is_bytes
from whyqueued.model.records import Ref
from whyqueued.model.selectors import Requirement, Taint

UNKNOWN = "—"
MAX_SPAN = 1500
MOMENT = "%Y-%m-%d %H:%M UTC"

_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2066-\u2069]+")
_NOUNS = {"cpu": "CPU", "pods": "pod", "nvidia.com/gpu": "GPU"}


class Worded(str):
    """Text whose backticks are ours. Adding to it gives a plain `str` again."""


def plain(value: object) -> str:
    """One line that can neither end a code span nor steer a terminal."""
    return _UNPRINTABLE.sub(" ", str(value)).replace("`", "'").strip()


def code(value: object) -> Worded:
    if isinstance(value, Worded):
        return value
    if value is None:
        return Worded(UNKNOWN)
    if isinstance(value, Ref):
        return ref(value)
    if isinstance(value, Taint):
        value = f"{value.key}={value.value}".removesuffix("=")
    elif isinstance(value, Requirement):
        value = _requirement(value)
    text = plain(value) or '""'
    return Worded(f"`{text[:MAX_SPAN]}…`" if len(text) > MAX_SPAN else f"`{text}`")


def shell(words: Iterable[str]) -> str:
    """Safe to paste into a shell."""
    return shlex.join(map(plain, words))


def command(words: Iterable[str]) -> Worded:
    return code(shell(words))


def worded(block: str) -> Worded:
    """For the output of another block of the same template."""
    return Worded(block)


def ref(target: Ref) -> Worded:
    if target.hidden:
        return Worded("another team's work")
    return code(f"{target.namespace}/{target.name}".removeprefix("/"))


def count(number: float | None, noun: str, plural: str | None = None) -> Worded:
    shown = UNKNOWN if number is None else f"{number:,}"
    return Worded(f"{shown} {noun if number == 1 else plural or noun + 's'}")


def number(value: int | float | None, resource: str) -> Worded:
    """An amount with no noun."""
    if value is None:
        return Worded(UNKNOWN)
    if resource.endswith("cpu") and "/" not in resource:
        value /= 1000
    if isinstance(value, float):
        return Worded(f"{value:,.3f}".rstrip("0").rstrip("."))
    if not is_bytes(resource):
        return Worded(f"{value:,}")
    exact = format_amount(resource, value)
    if len(exact) <= len("9999Mi"):
        return Worded(exact if exact.endswith("i") or not value else f"{exact} bytes")
    shift, unit = (30, "Gi") if value >> 30 else (20, "Mi") if value >> 20 else (10, "Ki")
    return Worded(f"{value / (1 << shift):,.1f}{unit}")


def amount(value: int | float | None, resource: str) -> Worded:
    """Such as "8 GPUs", "0.5 CPUs" or "64Gi of memory"."""
    name = resource.removeprefix("requests.").removeprefix("limits.")
    if name in _NOUNS:
        one = value == (1000 if name == "cpu" else 1)
        return Worded(f"{number(value, name)} {_NOUNS[name]}{'' if one else 's'}")
    if is_bytes(name):
        return Worded(f"{number(value, name)} of {'memory' if name == 'memory' else code(name)}")
    return Worded(f"{number(value, name)} {code(name)}")


def noun(resource: str) -> Worded:
    """Such as "GPUs" or "memory"."""
    name = resource.removeprefix("requests.").removeprefix("limits.")
    if name in _NOUNS:
        return Worded(f"{_NOUNS[name]}s")
    return Worded("memory") if name == "memory" else code(name)


def amounts(resources: Mapping[str, int]) -> Worded:
    names = sorted(resources, key=lambda name: (not is_accelerator(name), name))
    return listed([amount(resources[name], name) for name in names], 8) or Worded("nothing")


def listed(items: Iterable[object], most: int = 3, conjunction: str = "and") -> Worded:
    """Such as "`a`, `b` and 4 more". Holders, refs and names are worded on the way."""
    items = list(items)
    words: list[str] = [holder(i) if isinstance(i, Holder) else code(i) for i in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    if len(words) < 2:
        return Worded("".join(words))
    return Worded(f"{', '.join(words[:-1])} {conjunction} {words[-1]}")


def alike(refs: Iterable[Ref]) -> list[Worded]:
    """For `listed`: like jobs as one, such as "`ml/lr-sweep-*` (24)"."""
    groups = like_jobs(refs, lambda each: each.name, lambda each: (each.namespace, each.kind))
    named = ((code(f"{jobs[0].namespace}/{name}"), len(jobs)) for name, jobs in groups)
    return [Worded(f"{name} ({jobs:,})") if jobs > 1 else name for name, jobs in named]


def holder(work: Holder) -> Worded:
    cards = amount(work.gpus, work.accelerator or "nvidia.com/gpu")
    size = cards if work.gpus else amount(work.cpu, "cpu")
    if not work.gpus and not work.cpu:
        size = count(work.pods, "pod")
    if work.short:
        size = amount(work.short[1], work.short[0])
    state = ", shutting down" if work.ending else ", finished" if work.abandoned else ""
    return Worded(f"{ref(work.ref)} ({size}{state})")


def quote(quoted: Quote | None) -> Worded:
    if quoted is None:
        return Worded(UNKNOWN)
    if quoted.source.hidden:
        return Worded("(a message about another team's work, withheld)")
    return code(quoted.text.strip().removesuffix(".") or quoted.reason)


def duration(seconds: float | None) -> Worded:
    if seconds is None:
        return Worded(UNKNOWN)
    minutes, rest = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m")]
    while parts and not parts[0][0]:
        del parts[0]
    return Worded(" ".join(f"{n} {unit}" for n, unit in parts[:2] if n) or f"{rest} s")


def ago(epoch: float | None, now: float) -> Worded:
    """How long since then."""
    return duration(None if epoch is None else now - epoch)


def until(epoch: float | None, now: float) -> Worded:
    """How long until then."""
    return duration(None if epoch is None else epoch - now)


def moment(epoch: float | None, pattern: str = MOMENT) -> Worded:
    if epoch is None or not 0 <= epoch < 1e11:
        return Worded(UNKNOWN)
    return Worded(datetime.fromtimestamp(epoch, UTC).strftime(pattern))


def clock(epoch: float | None) -> Worded:
    """The same as `moment`: each surface leaves out a date that goes without saying."""
    return moment(epoch)


def job_counts(row: ListRow) -> Worded:
    """Such as "16 running, 24 waiting"."""
    state = "failing" if row.stage is Stage.EXITED else "waiting"
    return Worded(f"{row.running:,} running, " * bool(row.running) + f"{row.waiting:,} {state}")


def percent(share: float | None) -> Worded:
    return Worded(UNKNOWN if share is None else f"{share:.0%}")


def _requirement(each: Requirement) -> str:
    match each.operator, each.values:
        case "In", (value,):
            return f"{each.key}={value}"
        case "Exists", _:
            return each.key
        case "DoesNotExist", _:
            return f"!{each.key}"
    return f"{each.key} {each.operator.lower()} ({', '.join(each.values)})"


FILTERS = (
    ago,
    alike,
    amount,
    amounts,
    clock,
    code,
    command,
    count,
    duration,
    holder,
    job_counts,
    listed,
    moment,
    noun,
    number,
    percent,
    quote,
    ref,
    until,
    worded,
)
