"""Answers a question about resources where it was asked, or as files by DM."""

import logging

import msgspec
from msgspec.structs import replace

from whyqueued.errors import UserError
from whyqueued.render.views import export
from whyqueued.services.notices import say
from whyqueued.services.usage.dashboard import Dashboard
from whyqueued.slack.blocks import Block, actions, button, context, image
from whyqueued.slack.delivery import DeliveryError, Refused
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message, message
from whyqueued.slack.views.buttons import HOME, following, question_in
from whyqueued.slack.views.layout import Layout
from whyqueued.views import grammar
from whyqueued.views.filters import Question
from whyqueued.views.table import View

log = logging.getLogger(__name__)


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
    deps.audit.record(view.name, user=request.user, channel=request.channel, export=question.output)
    if question.output:
        return _export(deps, request.user, view, layout, question.output)
    back = [button("Back", HOME)] if request.on_home else []
    controls = actions(*back, *following(question, view.picture))
    blocks = layout.blocks(_picture(deps, view, layout), controls)
    return message(layout.text.summary, *blocks, replace=request.on_home)


def _picture(deps: Deps, view: View, layout: Layout) -> list[Block]:
    if view.picture is None:
        return []
    # Matplotlib takes a second to load, and many replicas never draw.
    from whyqueued.render.views.charts import chart

    if (drawn := chart(view)) is None:
        return []
    try:
        file = deps.slack.upload(f"{view.name}-{view.picture}.png", drawn)
    except DeliveryError as error:
        log.warning("could not upload a picture: %s", error)
        return [context(say("no_picture"))]
    return [image(file, layout.say("picture", view.picture, layout.text.summary))]


def _export(deps: Deps, user: str, view: View, layout: Layout, output: str) -> Message:
    notes = layout.text.notes
    if output == "json":
        files = {f"{view.name}.json": msgspec.json.encode(export.document(view, notes))}
    else:
        tables = [each for each in view.tables if each.rows] or view.tables[:1]
        files = {f"{t.name}.csv": export.spreadsheet(view, t, notes).encode() for t in tables}
    channel = deps.slack.dm_channel(user)
    try:
        for name, data in files.items():
            deps.slack.upload(name, data, channel)
    except Refused as refusal:
        raise UserError(layout.say("export_refused", refusal.code)) from None
    return message(layout.say("exported", len(files)))
