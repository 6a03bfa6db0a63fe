"""Reads the history file: CSV with a row for each workload, also as spreadsheets save it."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import TypeVar

import msgspec

from whyqueued.config.dates import to_iso
from whyqueued.errors import UserError
from whyqueued.model.history import IssuedForecast, JobRecord, stretches_from_text

T = TypeVar("T")

MOST_BYTES = 256 << 20
_REQUIRED = ("name", "gpus", "submitted")
_TEXTS = ("cluster", "namespace", "kind", "queue", "pool", "owner", "outcome", "type")
_KNOWN = {
    *_REQUIRED,
    *_TEXTS,
    "started",
    "ended",
    "replicas",
    "priority",
    "limit",
    "causes",
    "forecast",
}
_LINES_BEFORE_HEADER = 20
_EMPTY = {"", "-", "n/a", "#n/a", "na", "nan", "nat", "none", "null", "unknown", "unlimited"}
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_GROUPED = re.compile(r"[+-]?\d{1,3}([,.' \u00a0\u202f])\d{3}(\1\d{3})*")
_SECONDS = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?|[\d,' ]+|\d(\.\d{3}){3}", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)")
# 31 December 9999.
_LAST_MOMENT = 253_402_214_400


def read_history(path: str) -> list[JobRecord]:
    """In order of submission. `-` is standard input."""
    name = "standard input" if path == "-" else path
    try:
        with sys.stdin.buffer if path == "-" else Path(path).expanduser().open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"{name}: {error.strerror}.") from None
    if len(data) > MOST_BYTES:
        raise UserError(f"{name}: larger than the limit of {MOST_BYTES >> 20} MiB.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise UserError(f"{name}: this is a workbook or an archive. Save it as CSV.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}, line {line}: not UTF-8. Save it as `CSV UTF-8`.") from None
    return sorted(_records(text, name), key=lambda each: each.submitted)


def _records(text: str, name: str) -> Iterator[JobRecord]:
    skipped, delimiter, header = _header(text, name)
    lines = islice(io.StringIO(text, newline=""), skipped, None)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in rows:
            if any(map(str.strip, cells[len(header) :])):
                raise ValueError(f"it has {len(cells)} cells, and the header {len(header)}")
            row = dict(zip(header, map(str.strip, cells), strict=False))
            # Files that were joined repeat their header.
            if any(row.values()) and _heading(row.get("gpus", "")) != "gpus":
                yield _record(row)
            line = skipped + rows.line_num + 1
    except (ValueError, csv.Error) as error:
        raise UserError(f"{name}, line {line}: {error}.") from None


def _header(text: str, name: str) -> tuple[int, str, list[str]]:
    """How many lines it ends after, the delimiter, and the names. A title may stand above it."""
    lines = islice(io.StringIO(text, newline=""), _LINES_BEFORE_HEADER)
    candidates = (
        (number, delimiter, [_heading(cell) for cell in line[:10_000].split(delimiter)])
        for number, line in enumerate(lines, 1)
        for delimiter in ",;\t|"
    )
    best = max(candidates, key=lambda each: len(_KNOWN.intersection(each[2])), default=(1, ",", []))
    number, _, names = best
    if missing := [each for each in _REQUIRED if each not in names]:
        raise UserError(
            f"{name}, line {number}: the header has no `{'`, `'.join(missing)}`. "
            "A history file needs `name`, `gpus` and `submitted`."
        )
    if twice := sorted(each for each in _KNOWN if names.count(each) > 1):
        raise UserError(f"{name}, line {number}: the header has `{twice[0]}` twice.")
    return best


def _heading(cell: str) -> str:
    """Without a unit such as `(UTC)`."""
    return cell.partition("(")[0].strip().strip('"\ufeff').strip().lower()


def _record(row: Mapping[str, str]) -> JobRecord:
    def cell(column: str, read: Callable[[str], T]) -> T | None:
        text = row.get(column, "")
        try:
            return None if text.lower() in _EMPTY else read(text.removeprefix("'"))
        except (ValueError, OverflowError) as error:
            raise ValueError(f"`{column}`: {error}") from None

    gpus, submitted = cell("gpus", _amount), cell("submitted", _moment)
    if gpus is None or submitted is None:
        raise ValueError(f"`{'gpus' if gpus is None else 'submitted'}` is empty")
    started, ended = cell("started", _moment), cell("ended", _moment)
    if started is not None and started < submitted:
        raise ValueError("`started` is before `submitted`")
    if ended is not None and ended < (submitted if started is None else started):
        raise ValueError(f"`ended` is before `{'submitted' if started is None else 'started'}`")
    cluster, namespace, kind, queue, pool, owner, outcome, type = (
        _text(row.get(each, "")) for each in _TEXTS
    )
    return JobRecord(
        name=_text(row.get("name", "")),
        gpus=gpus,
        submitted=submitted,
        started=started,
        ended=ended,
        cluster=cluster,
        namespace=namespace,
        kind=kind,
        queue=queue,
        pool=pool,
        owner=owner,
        replicas=round(cell("replicas", _amount) or 1) or 1,
        priority=round(cell("priority", _number) or 0),
        limit=cell("limit", _seconds) or None,
        outcome=outcome,
        type=type.lower(),
        stretches=cell("causes", lambda text: stretches_from_text(text, submitted)) or (),
        forecast=cell("forecast", _forecast),
    )


def _text(cell: str) -> str:
    """An export puts an apostrophe before whatever a spreadsheet would take for a formula."""
    return sys.intern(
        re.sub(r"(^|;)'(?=[\s\"]*[=+\-@＝＋－＠])", r"\1", cell) if "'" in cell else cell
    )


def _number(text: str) -> float:
    if text.isascii() and text.isdigit() and len(text) < 20:
        return int(text)
    if grouped := _GROUPED.fullmatch(text):
        if grouped[1] in ",." and not grouped[2] and not text.startswith("0"):
            raise ValueError(
                f"{text!r} could be a whole number or a fraction. Remove the separator"
            )
        if not text.startswith("0"):
            return float(text.replace(grouped[1], ""))
    if re.fullmatch(r"\d+([.,]\d+)?e\+?\d+", text, re.IGNORECASE):
        # Spreadsheets keep six digits in this form.
        if (rounded := float(text.replace(",", "."))) < 10**6:
            return rounded
        raise ValueError(f"{text[:40]!r} has lost digits. Format the column as a plain number")
    if not _NUMBER.fullmatch(plain := text.replace(",", ".")) or math.isinf(float(plain)):
        raise ValueError(f"{text[:40]!r} is not a number")
    return float(plain)


def _amount(text: str) -> float:
    if not 0 <= (number := _number(text)) <= 10**9:
        raise ValueError(f"{text[:40]!r} is out of range")
    return int(number) if number == int(number) else number


def _seconds(text: str) -> float:
    """Also as Slurm and spreadsheets write a length of time: `1-12:00:00`."""
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = map(int, clock.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return _amount(text)


def _moment(text: str) -> float:
    """A time without a zone is in UTC."""
    if _SECONDS.fullmatch(text):
        if (seconds := _number(text)) > _LAST_MOMENT:
            raise ValueError(
                f"{text[:40]!r} is too large for seconds since 1970. Is it milliseconds?"
            )
        return seconds
    moment = datetime.fromisoformat(to_iso(text))
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _forecast(text: str) -> IssuedForecast:
    try:
        return msgspec.json.decode(text, type=IssuedForecast)
    except msgspec.DecodeError:
        raise ValueError("it is not as `waits -o csv` wrote it") from None
