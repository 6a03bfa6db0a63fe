"""Reads kubectl's flags from a command's words, as argparse does for the terminal."""

from collections.abc import Sequence

from whyqueued.errors import UserError
from whyqueued.services.commands import Arguments
from whyqueued.services.notices import say

_FLAGS = {
    "-n": "namespace",
    "--namespace": "namespace",
    "--context": "cluster",
    "--cluster": "cluster",
}
# Slack has no current namespace, so every question is already about all of them.
_IMPLIED = {"-a", "--all-namespaces"}


def parse(typed: Sequence[str], other_flags: bool = False) -> Arguments:
    """With `other_flags`, those that are not kubectl's stay among the words."""
    words: list[str] = []
    values: dict[str, str] = {}
    rest = iter(typed)
    for word in rest:
        flag, _, value = word.partition("=")
        if flag.lower() in _FLAGS:
            if not (value := value or next(rest, "")) or value.startswith("-"):
                raise UserError(say("needs_value", flag=flag, what=_FLAGS[flag.lower()]))
            values[_FLAGS[flag.lower()]] = value
        elif word.lower() in _IMPLIED:
            continue
        elif other_flags or not word.startswith("-"):
            words.append(word)
        else:
            raise UserError(say("unknown_option", flag=flag))
    namespace = values.get("namespace")
    return Arguments(words, namespace and namespace.lower(), values.get("cluster"))


def of_question(typed: Sequence[str]) -> Arguments:
    """A sentence may hold a dash or a pasted flag, where a name alone may not."""
    given = parse(typed, other_flags=True)
    return given if sum(not word.startswith("-") for word in given.words) > 2 else parse(typed)
