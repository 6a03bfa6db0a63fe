"""Answers a question about resources where it was asked, or as files by DM."""

import msgspec
from msgspec.structs import replace

from whyqueued.access.filter import Visible
from whyqueued.errors import UserError
from whyqueued.render.views import export
from whyqueued.services.usage.dashboard import Dashboard
from whyqueued.slack.blocks import actions, button
from whyqueued.slack.delivery import Refused
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message, Picture, message
from whyqueued.slack.views.buttons import HOME, following, question_in
from whyqueued.slack.views.layout import Layout
from whyqueued.views import grammar
from whyqueued.views.filters import Question
from whyqueued.views.table import View


def typed(deps: Deps, name: str, request: Request) -> Message:
    dashboard = Dashboard(deps.explainer, deps.usage, request.audience)
    return _answer(deps, request, dashboard, grammar.parse(name, request.words, dashboard.now))


def clicked(deps: Deps, request: Request) -> Message:
    dashboard = Dashboard(deps.explainer, deps.usage, request.audience)
    return _answer(deps, request, dashboard, question_in(request.value))


def _answer(deps: Deps, request: Request, dashboard: Dashboard, question: Question) -> Message:
    me = deps.audiences.owner_names(request.user) if "me" in question.filters.user else ()
    filters = replace(question.filters, me=tuple(sorted(me)))
    view = dashboard.view(replace(question, filters=filters))
    layout = Layout(view, deps.config.templates)
    deps.audit.record(
        question.view, user=request.user, channel=request.channel, export=question.output
    )
    if question.output:
        return _export(deps, request.user, view, layout, question.output)
    back = [button("Back", HOME)] if request.on_home else []
    # A private reply's picture comes by direct message, so `waits` draws only when asked.
    drawn = view.value.picture if question.picture or question.view != "waits" else None
    blocks = layout.blocks(actions(*back, *following(question, drawn)))
    picture = _picture(view, layout) if drawn else None
    return message(layout.text.summary, *blocks, replace=request.on_home, picture=picture)


def _picture(view: Visible[View], layout: Layout) -> Picture | None:
    # Matplotlib takes a second to load, and many replicas never draw.
    from whyqueued.render.views.charts import chart

    if (drawn := chart(view)) is None:
        return None
    name, kind = view.value.name, view.value.picture
    return Picture(f"{name}-{kind}.png", drawn, layout.say("picture", kind, layout.text.summary))


def _export(deps: Deps, user: str, view: Visible[View], layout: Layout, output: str) -> Message:
    notes, (name, every, *_) = layout.text.notes, view.value
    if output == "json":
        files = {f"{name}.json": msgspec.json.encode(export.document(view, notes))}
    else:
        tables = [each for each in every if each.rows] or every[:1]
        files = {f"{t.name}.csv": export.spreadsheet(view, t.name, notes).encode() for t in tables}
    channel = deps.slack.dm_channel(user)
    try:
        for name, data in files.items():
            deps.slack.upload(name, data, channel)
    except Refused as refusal:
        raise UserError(layout.say("export_refused", refusal.code)) from None
    return message(layout.say("exported", len(files)))
