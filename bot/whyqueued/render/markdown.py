"""An answer as Markdown, ready to paste to support."""

from whyqueued.model.answer import Answer
from whyqueued.render.templates import document


def markdown(answer: Answer, templates: str | None = None) -> str:
    return document("answer/support.md.j2", templates, a=answer)
