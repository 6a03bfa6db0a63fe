"""Answers on a terminal: colour on a screen, plain text in a pipe."""

import re
import time
from collections.abc import Callable, Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from whyqueued.config.links import LinkConfig
from whyqueued.model.answer import Answer, BestAction, CauseRow, ListRow, NodeVerdict, UnreadInfo
from whyqueued.model.causes import Verdict
from whyqueued.model.records import Unread
from whyqueued.render import phrases
from whyqueued.render.commands import links
from whyqueued.render.macros import Macros
from whyqueued.render.times import in_local_zone

_COLOURS = {
    Verdict.WAIT: "yellow",
    Verdict.CHANGE_JOB: "red",
    Verdict.NEEDS_ADMIN: "magenta",
    Verdict.NOT_WAITING: "green",
    Verdict.UNKNOWN: "blue",
}
_SPAN = re.compile(r"`[^`]*`")
_FITS = {True: Text("fits", "green"), False: Text("no", "red"), None: Text("unknown", "blue")}
_WIDER_THAN_ANY_LINE = 100_000
_TELLING_KINDS = ("Node", "Pod", "ClusterQueue", "Queue")


def console() -> Console:
    screen = Console(markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = _WIDER_THAN_ANY_LINE
    return screen


def styled(worded: str, style: str = "") -> Text:
    text = Text(in_local_zone(worded, time.time()), style)
    text.highlight_regex(_SPAN, "cyan")
    return text


def show(
    answer: Answer,
    out: Console,
    templates: str | None = None,
    configured: Sequence[LinkConfig] = (),
) -> None:
    say = Macros("answer/terminal.j2", templates)
    verdict, *rest = (line.whole for line in answer.first_lines)
    out.print(styled(verdict, f"bold {_COLOURS[answer.verdict]}"))
    for line in filter(None, (*rest, forbidden(answer.unread, templates))):
        out.print(styled(line))
    for part in ("why", "others", "fixes", "facts", "unread"):
        _section(out, say(part, answer).splitlines())
    _section(out, say("look", answer, list(links(answer, configured))).splitlines())
    if answer.evidence and not answer.draft:
        out.print(Text(f"\n{say('escalation')}", "bold"))
        for evidence in answer.evidence:
            title = f"{evidence.number}. {evidence.title}"
            if len(evidence.lines) == 1:
                out.print(Text.assemble((f"{title}: ", "bold"), styled(evidence.lines[0])))
            else:
                _section(out, [title, *evidence.lines], gap=False)
    show_nodes(answer, out)


def forbidden(unread: Iterable[Unread | UnreadInfo], templates: str | None) -> str:
    """One line for every kind that the reader's rights hide, the most telling ones first."""
    kinds = {gap.kind for gap in unread if gap.forbidden}
    ordered = [*(kind for kind in _TELLING_KINDS if kind in kinds), *sorted(kinds)]
    say = Macros("answer/terminal.j2", templates)
    return say("forbidden", list(dict.fromkeys(ordered))) if kinds else ""


def show_nodes(answer: Answer, out: Console) -> None:
    if isinstance(answer.nodes, tuple):
        out.print()
        _table(out, ("NODE", "FITS", "WHY NOT"), map(_node_row, answer.nodes))


def show_list(rows: Sequence[ListRow], out: Console) -> None:
    columns: dict[str, Callable[[ListRow], Text]] = {
        "CLUSTER": lambda row: _plain(row.first.cluster),
        "NAMESPACE": lambda row: _plain(row.first.namespace),
        "NAME": lambda row: _plain(f"{row.first.kind.lower()}/{row.name}"),
        "JOBS": lambda row: Text(phrases.job_counts(row)),
        "GPUS": lambda row: Text(str(row.first.gpus)),
        "WAITING": lambda row: Text(phrases.duration(row.waited)),
        "VERDICT": lambda row: Text(row.verdict, _COLOURS[row.verdict]),
        "CAUSE": lambda row: Text(row.cause),
        "WHY": lambda row: styled("; ".join(filter(None, (row.headline, row.likely)))),
    }
    if len({row.first.cluster for row in rows}) < 2:
        del columns["CLUSTER"]
    if all(row.waiting == 1 and not row.running for row in rows):
        del columns["JOBS"]
    _table(out, list(columns), ([cell(row) for cell in columns.values()] for row in rows))


def show_causes(
    rows: Sequence[CauseRow], action: BestAction | None, out: Console, templates: str | None
) -> None:
    _section(
        out, Macros("answer/terminal.j2", templates)("best_action", action).splitlines(), False
    )
    out.print()
    headings = ("VERDICT", "CAUSE", "JOBS", "GPUS", "LONGEST", "FOR EXAMPLE")
    _table(out, headings, map(_cause_row, rows))


def _cause_row(row: CauseRow) -> list[Text]:
    example = row.example
    return [
        Text(example.verdict, _COLOURS[example.verdict]),
        Text(example.cause),
        Text(str(row.jobs)),
        Text(str(row.gpus)),
        Text(phrases.duration(example.waited)),
        styled(f"{phrases.ref(example.first.ref)}: {example.headline}"),
    ]


def _plain(text: str) -> Text:
    return Text(phrases.plain(text))


def _node_row(node: NodeVerdict) -> list[Text]:
    return [Text(phrases.plain(node.name)), _FITS[node.fits], styled("; ".join(node.reasons))]


def _table(out: Console, headings: Sequence[str], rows: Iterable[list[Text]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*row)
    if out.is_terminal:
        out.print(table)
        return
    with out.capture() as capture:
        out.print(table)
    out.file.writelines(f"{line.rstrip()}\n" for line in capture.get().splitlines())


def _section(out: Console, lines: Sequence[str], gap: bool = True) -> None:
    if len(lines) > 1:
        out.print(Text("\n" * gap + lines[0], "bold"))
        for line in lines[1:]:
            # The terminal wraps these itself, so that a command is copied as one line.
            out.print(styled(f"  {line}"), soft_wrap=True)
