"""Reads a name and kubectl's flags from a command's words."""

from collections.abc import Sequence
from typing import NamedTuple

from whyqueued.errors import UserError
from whyqueued.services.notices import say

_FLAGS = {
    "-n": "namespace",
    "--namespace": "namespace",
    "--context": "cluster",
    "--cluster": "cluster",
}
# Slack has no current namespace, so every question is already about all of them.
_IMPLIED = {"-a", "--all-namespaces"}


class Arguments(NamedTuple):
    words: list[str]
    namespace: str | None = None
    cluster: str | None = None

    @property
    def flags(self) -> str:
        given = (("--namespace", self.namespace), ("--cluster", self.cluster))
        return " ".join(f"{flag}={value}" for flag, value in given if value)


def parse(typed: Sequence[str]) -> Arguments:
    words: list[str] = []
    values: dict[str, str] = {}
    rest = iter(typed)
    for word in rest:
        flag, _, value = word.partition("=")
        if flag.lower() in _FLAGS:
            if not (value := value or next(rest, "")) or value.startswith("-"):
                raise UserError(say("needs_value", flag=flag, what=_FLAGS[flag.lower()]))
            values[_FLAGS[flag.lower()]] = value
        elif not word.startswith("-"):
            words.append(word)
        elif word.lower() not in _IMPLIED:
            raise UserError(say("unknown_option", flag=flag))
    namespace = values.get("namespace")
    return Arguments(words, namespace and namespace.lower(), values.get("cluster"))
