"""Buttons that carry a question. They grant nothing: each click is authorised again."""

import msgspec
from msgspec.structs import replace

from whyqueued.errors import UserError
from whyqueued.services.notices import say
from whyqueued.services.usage.dashboard import VIEW_NAMES
from whyqueued.slack.blocks import Block, button
from whyqueued.views.filters import Question

VIEW, HOME = "view", "home"


def asking(label: str, question: Question) -> Block:
    return button(label, VIEW, msgspec.json.encode(question).decode())


def question_in(value: str) -> Question:
    try:
        question = msgspec.json.decode(value, type=Question)
    except msgspec.DecodeError:
        raise UserError(say("outdated")) from None
    if question.view not in VIEW_NAMES:
        raise UserError(say("outdated"))
    return question


def following(question: Question, drawn: str | None) -> list[Block]:
    """What people ask next, with the same filters."""
    filters = question.filters
    related = {
        "pools": {
            "Node map": Question("pools", filters, "map"),
            "Trend": Question("pools", filters, "trend"),
            "Who is using it": Question("tasks", filters),
        },
        "tasks": {"By user": Question("users", filters)},
        "users": {"Trend": Question("users", filters, "trend")},
        "faults": {"Trend": Question("faults", filters, "trend")},
        "waits": {"Chart": replace(question, picture="trend")},
    }.get(question.view, {})
    drawn_as = (drawn or "nothing").rpartition("_")[2]
    related = {label: q for label, q in related.items() if q.picture != drawn_as}
    related |= {"Export CSV": replace(question, output="csv")}
    related |= {"Export JSON": replace(question, output="json")}
    return [asking(label, each) for label, each in related.items()]
