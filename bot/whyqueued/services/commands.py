"""One typed request for each command. Slack and the terminal read only the flags themselves.

The dashboard's views share one request, `views.filters.Question`.
"""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple, Self

from whyqueued.diagnosis.report.lookup import Query
from whyqueued.diagnosis.simulation.drafts import Shape, parse_shape
from whyqueued.errors import UserError
from whyqueued.model.records import Value
from whyqueued.services.notices import say
from whyqueued.views import grammar
from whyqueued.views.filters import Filters
from whyqueued.views.spelling import spelled

_PAGE = re.compile(r"(?<!\S)-*page(?: ?[=:] ?| )(\S*)")
_NOT_NAMESPACES = ("all", "jobs", "pods")
_MOST_PATTERNS = 10


class Arguments(NamedTuple):
    """A command's words, and kubectl's flags."""

    words: Sequence[str]
    namespace: str | None = None
    cluster: str | None = None


class NameRequest(Value, frozen=True):
    """For `explain`, `bundle` and `fix`: a name, kubectl's `KIND NAME`, or a sentence."""

    words: tuple[str, ...]
    namespace: str | None = None
    cluster: str | None = None

    @classmethod
    def of(cls, given: Arguments) -> Self:
        words = tuple(" ".join(given.words).lower().split())
        return cls(words, given.namespace, given.cluster)

    def query(self, *words: str) -> Query:
        return Query.parse("/".join(words), self.namespace, self.cluster)

    @property
    def as_list(self) -> "ListRequest | None":
        """What a name with `*` stands for."""
        for word in self.words:
            if "*" in word and re.search("[a-z]", word):
                query = self.query(word)
                # In `a/b-*`, `a` is a namespace or a kind, which a list tells apart.
                name = f"{query.kind}/{query.name}" if query.kind else query.name
                return ListRequest.of(Arguments([name], query.namespace, self.cluster))
        return None


class ListRequest(Value, frozen=True):
    """For `list` and `triage`."""

    filters: Filters = Filters()
    names: tuple[str, ...] = ()
    """Each has `*` for any characters, and may start with `NAMESPACE/` or `KIND/`."""
    page: int | None = None

    @classmethod
    def of(cls, given: Arguments) -> Self:
        text = " ".join(given.words).lower()
        pages = _PAGE.findall(text)
        if len(pages) > 1 or not all(re.fullmatch(r"[1-9][0-9]{0,5}", each) for each in pages):
            raise UserError(say("bad_page"))
        words = [word for word in _PAGE.sub("", text).split() if word not in _NOT_NAMESPACES]
        words = ["me" if word == "my" else word for word in words]
        names = [word for word in words if "*" in word or word.startswith("name=")]
        if len(names) > _MOST_PATTERNS:
            raise UserError(say("too_many_names", limit=_MOST_PATTERNS))
        flags = {"project": given.namespace, "cluster": given.cluster}
        rest = [word for word in words if word not in names]
        rest += [f"{key}={value}" for key, value in flags.items() if value]
        question = grammar.parse("list", rest, time.time())
        if question.filters.timed or question.output:
            raise UserError(say("list_is_now"))
        patterns = tuple(each.removeprefix("name=") for each in names)
        return cls(question.filters, patterns, int(pages[0]) if pages else None)

    @property
    def spelled(self) -> str:
        """As one would type it, without the page."""
        names = (each if "*" in each else f"name={each}" for each in self.names)
        return " ".join([*names, spelled(self.filters)]).strip()


class CheckRequest(Value, frozen=True):
    shape: Shape
    namespace: str | None = None

    @classmethod
    def of(cls, given: Arguments) -> Self:
        return cls(parse_shape(given.words), given.namespace)


class QueueRequest(Value, frozen=True):
    name: str | None = None
    namespace: str | None = None

    @classmethod
    def of(cls, given: Arguments) -> Self:
        if len(given.words) > 1:
            raise UserError(say("one_queue"))
        return cls(given.words[0].lower() if given.words else None, given.namespace)
