"""`pools`, `tasks`, `users`, `disk`, `faults` and `waits`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from msgspec.structs import replace

from whyqueued.access.audience import EVERYTHING
from whyqueued.access.filter import Visible
from whyqueued.cli.options import add_output_option, add_source_options, print_json
from whyqueued.cli.session import Session, config_of
from whyqueued.errors import UserError
from whyqueued.render.terminal import console, styled
from whyqueued.render.views import export, grid
from whyqueued.render.views.text import ViewText
from whyqueued.services.usage.dashboard import Dashboard
from whyqueued.services.usage.sources import Usage
from whyqueued.services.usage.waits import waits_in_file
from whyqueued.views import grammar
from whyqueued.views.filters import Question
from whyqueued.views.history_table import HISTORY_TABLE
from whyqueued.views.table import View

# `cluster` and `project` are --cluster and -n, which every command has.
_FLAGS = {
    "region": "such as us-west-2",
    "pool": "a pool's name, or part of it",
    "specification": "such as h100 or 8xh100",
    "resource": "gpu, npu, cpu or a resource's name",
    "type": "development, training or inference",
    "size": "in GPUs, such as 8, 2-4 or 16+",
    "user": "an owner",
    "project": "a namespace",
    "time": "such as 24h, 7d or 2026-01-01..2026-01-31",
    "since": "a date or time, in UTC",
    "until": "a date or time, in UTC",
}


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.set_defaults(chart=None)
    parser.add_argument("words", nargs="*", metavar="FILTER", help="such as pool=h100, 7d or trend")
    add_source_options(parser)
    add_output_option(parser, "json", "csv")
    parser.add_argument("--table", help="which of the view's tables -o csv writes")
    if command in ("pools", "users", "faults", "waits"):
        parser.add_argument("--chart", metavar="FILE.png", help="also draw the trend or the map")
    filters = parser.add_argument_group("filters")
    for name, about in _FLAGS.items():
        filters.add_argument(f"--{name}", action="append", default=[], help=about)
    if command == "waits":
        filters.add_argument(
            "--nodes", action="append", default=[], help="replay with so many more"
        )
    if command == "disk":
        filters.add_argument("--over", action="append", default=[], help="such as 80%%")
        filters.add_argument("--evicted", action="store_true", help="only nodes with evictions")


def run(args: Namespace) -> int:
    names_cluster = args.source or args.kubeconfig or args.context
    is_of_file = args.command == "waits" and args.history and not names_cluster
    question, view = (_of_history_file if is_of_file else _of_clusters)(args)
    text = ViewText(view, config_of(args).templates)
    if args.chart:
        _draw(view, Path(args.chart))
    match question.output:
        case "json":
            print_json(export.document(view, text.notes))
        case "csv":
            table = _table(view.value, args.table, question.picture)
            sys.stdout.write(export.spreadsheet(view, table, text.notes))
        case _:
            _show(text)
    return 0


def _of_clusters(args: Namespace) -> tuple[Question, Visible[View]]:
    session = Session(args)
    dashboard = Dashboard(session.explainer, _usage(session, args), EVERYTHING)
    question = _question(args, dashboard.now)
    return question, dashboard.view(question)


def _of_history_file(args: Namespace) -> tuple[Question, Visible[View]]:
    """As with a dump, "now" is the newest time in the file."""
    from whyqueued.adapters.history_file import read_history

    records = read_history(args.history)
    now = max((each.ended or each.started or each.submitted for each in records), default=0.0)
    question = _question(args, now)
    if args.cluster:
        filters = replace(question.filters, cluster=(args.cluster.lower(),))
        question = replace(question, filters=filters)
    return question, waits_in_file(question, records, config_of(args), now)


def _question(args: Namespace, now: float) -> Question:
    question = grammar.parse(args.command, _words(args), now)
    if "me" in question.filters.user:
        raise UserError("Only Slack knows who `me` is. Give a name, as in `user=NAME`.")
    return replace(question, output=question.output or {"text": None}.get(args.output, args.output))


def _usage(session: Session, args: Namespace) -> Usage:
    if args.source:
        return Usage()
    from whyqueued.services.usage.connect import usage_of

    return usage_of(session.config)


def _words(args: Namespace) -> list[str]:
    """Views are about every namespace unless -n names one."""
    flags = [
        (name, value) for name in (*_FLAGS, "over", "nodes") for value in getattr(args, name, ())
    ]
    flags += [("project", args.namespace)] if args.namespace else []
    evicted = ["evicted"] if getattr(args, "evicted", False) else []
    return [*args.words, *(f"{name}={value}" for name, value in flags), *evicted]


def _table(view: View, name: str | None, picture: str | None) -> str:
    tables = [table.name for table in view.tables]
    if name and name not in tables:
        raise UserError(f"--table: this view has {', '.join(tables)}, but no `{name}`.")
    wanted = (name, picture and view.picture, HISTORY_TABLE)
    return next((each for each in wanted if each and each in tables), tables[0])


def _draw(view: Visible[View], path: Path) -> None:
    from whyqueued.render.views.charts import chart

    if (image := chart(view)) is None:
        raise UserError("--chart: nothing to draw. Ask for a `map`, or a `trend` that has samples.")
    try:
        path.write_bytes(image)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None


def _show(text: ViewText) -> None:
    out = console()
    out.print(styled(text.title), style="bold")
    out.print(styled(text.summary))
    heading, *lines = text.findings or [""]
    if lines:
        out.print(styled(f"\n{heading}"), style="bold")
        out.print(*(styled(f"- {line}") for line in lines), sep="\n")
    for caption, table, legend in text.tables():
        out.print()
        if caption:
            out.print(styled(caption), style="bold")
        print(*grid.lines(table.columns, table.rows), sep="\n")
        if legend:
            out.print(styled(legend), style="dim")
    out.print()
    for note in text.notes:
        out.print(styled(note), style="dim")
