"""The bundled templates, under an operator's overrides."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import jinja2

from whyqueued.errors import UserError
from whyqueued.model.findings import Fact
from whyqueued.render import phrases
from whyqueued.render.compiled import compiled_templates
from whyqueued.render.phrases import Worded

_SPACE_BEFORE_MARK = re.compile(r" (?=[.,;:](?: |$))")


@cache
def environment(overrides: str | None = None) -> jinja2.Environment:
    """For whole documents, made from strings that are already worded."""
    loaders: list[jinja2.BaseLoader] = [jinja2.PackageLoader("whyqueued.templates", ".")]
    if overrides:
        loaders.insert(0, jinja2.FileSystemLoader(overrides))
    env = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=compiled_templates("documents"),
    )
    env.filters |= {each.__name__: each for each in phrases.FILTERS}
    return env


@contextmanager
def naming_mistakes(template: str, overrides: str | None) -> Iterator[None]:
    """An operator's mistake gets a message; with no overrides it is our bug, and is raised."""
    try:
        yield
    except (jinja2.TemplateError, TypeError, UnicodeError) as error:
        if not overrides:
            raise
        if isinstance(error, jinja2.TemplateSyntaxError):
            problem = f"has a mistake on line {error.lineno}: {error.message}"
            raise UserError(f"The template {error.name} {problem}") from error
        raise UserError(f"The template {template} cannot be used: {error}") from error


def document(path: str, overrides: str | None, /, **values: object) -> str:
    with naming_mistakes(path, overrides):
        return environment(overrides).get_template(path).render(values)


class Wording:
    """Words facts. Whatever a template prints without a filter is still made harmless."""

    def __init__(self, overrides: str | None = None) -> None:
        self._overrides = overrides
        self._env = environment(overrides).overlay(
            finalize=_harmless, trim_blocks=False, bytecode_cache=compiled_templates("wording")
        )
        self._paths = {
            path.rpartition("/")[2]: path
            for path in self._env.list_templates(filter_func=lambda p: p.startswith("facts/"))
        }

    def say(self, fact: Fact, block: str, **context: Any) -> Worded:
        """One block of the fact's template, on one line; empty if it has no such block."""
        return Worded(" ".join(self.lines(fact, block, **context)))

    def lines(self, fact: Fact, block: str, **context: Any) -> list[str]:
        return self.block(self._paths[template_name(type(fact))], block, f=fact, **context)

    def block(self, path: str, block: str, **context: Any) -> list[str]:
        """A line of the template that starts with `- ` starts a line of the result."""
        with naming_mistakes(path, self._overrides):
            template = self._env.get_template(path)
            if block not in template.blocks:
                return []
            text = "".join(template.blocks[block](template.new_context(context)))
        lines = (" ".join(each.split()) for each in re.split(r"\n\s*- ", text))
        return [Worded(_SPACE_BEFORE_MARK.sub("", line)) for line in lines if line]


@cache
def wording(overrides: str | None = None) -> Wording:
    return Wording(overrides)


def _harmless(value: object) -> str:
    if value is None:
        return phrases.UNKNOWN
    if isinstance(value, Worded):
        return value
    # Spaces that a template prints on purpose must survive.
    return phrases.plain(f"|{value}|")[1:-1]


@cache
def template_name(fact: type[Fact]) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", fact.__name__).lower() + ".j2"
