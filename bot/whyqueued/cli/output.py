"""Prints an answer in the format that was asked for."""

from collections.abc import Sequence

from whyqueued.cli.options import print_json
from whyqueued.config.links import LinkConfig
from whyqueued.model.answer import Answer
from whyqueued.render.markdown import markdown


def print_answer(
    answer: Answer, output: str, templates: str | None, links: Sequence[LinkConfig] = ()
) -> None:
    if output == "json":
        print_json(answer)
    elif output == "markdown":
        print(markdown(answer, templates))
    else:
        from whyqueued.render import terminal

        terminal.show(answer, terminal.console(), templates, links)
