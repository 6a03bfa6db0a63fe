"""An answer as Markdown, ready to paste to support."""

from whyqueued.model.answer import Answer
from whyqueued.render.templates import environment


def markdown(answer: Answer, templates: str | None = None) -> str:
    return environment(templates).get_template("answer/support.md.j2").render(a=answer)
