"""Short texts, kept as the macros of one template."""

from whyqueued.render.templates import environment, naming_mistakes


class Macros:
    """An operator's copy of the template need hold only the macros that it changes."""

    def __init__(self, path: str, overrides: str | None = None) -> None:
        self._path, self._overrides = path, overrides
        with naming_mistakes(path, overrides):
            self._theirs = environment(overrides).get_template(path).module
        self._ours = environment().get_template(path).module

    def __call__(self, name: str, /, *values: object, **named: object) -> str:
        macro = getattr(self._theirs, name, None) or getattr(self._ours, name)
        with naming_mistakes(f"{self._path}, macro {name},", self._overrides):
            return str(macro(*values, **named)).strip()
