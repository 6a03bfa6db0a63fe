"""Short texts, kept as the macros of one template."""

from collections.abc import Iterator
from contextlib import contextmanager

import jinja2

from whyqueued.errors import UserError
from whyqueued.render.templates import environment


class Macros:
    """An operator's copy of the template need hold only the macros that it changes."""

    def __init__(self, path: str, overrides: str | None = None) -> None:
        self._path = path
        with _naming(path):
            self._theirs = environment(overrides).get_template(path).module
        self._ours = environment().get_template(path).module

    def __call__(self, name: str, /, *values: object, **named: object) -> str:
        macro = getattr(self._theirs, name, None) or getattr(self._ours, name)
        with _naming(f"{self._path}, macro {name},"):
            return str(macro(*values, **named)).strip()


@contextmanager
def _naming(template: str) -> Iterator[None]:
    try:
        yield
    except jinja2.TemplateSyntaxError as error:
        problem = f"line {error.lineno}: {error.message}"
        raise UserError(f"The template {template} has a mistake on {problem}") from error
    except (jinja2.TemplateError, TypeError, UnicodeError) as error:
        raise UserError(f"The template {template} cannot be used: {error}") from error
