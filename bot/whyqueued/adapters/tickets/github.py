"""GitHub Issues. Its API takes no zip, so the requester is sent the bundle."""

import re
from collections.abc import Iterator
from itertools import count
from time import gmtime, strftime
from typing import Any, TypeVar

import msgspec

from whyqueued.adapters.tickets import markup
from whyqueued.adapters.tickets.api import Api
from whyqueued.adapters.tickets.base import Comment, Draft, Refused, Ticket, TicketSystem
from whyqueued.config.tickets import TicketsConfig
from whyqueued.errors import UserError

T = TypeVar("T")

_TITLE_LIMIT = 256
_BODY_LIMIT = 65_536
_PAGE = 100
_CLOCK_SKEW = 600


class _Issue(msgspec.Struct):
    number: int
    html_url: str
    body: str | None = None


class _Comment(msgspec.Struct):
    body: str | None = None


class _Repository(msgspec.Struct):
    has_issues: bool
    private: bool


class GitHub(TicketSystem):
    title = "GitHub"
    takes_zip = False

    def __init__(self, config: TicketsConfig) -> None:
        super().__init__(config)
        self._repository = self.need("project").strip()
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", self._repository):
            raise UserError("tickets.project must be OWNER/REPOSITORY for GitHub.")
        self._api = Api(self.title, config.url or "https://api.github.com", config)

    def create(self, draft: Draft, receipt: str | None) -> Ticket:
        marker = _marker(draft.key)
        issue = self.config.fields | {
            "title": markup.one_line(draft.title, _TITLE_LIMIT),
            "body": marker + markup.fit(draft.body, _BODY_LIMIT - len(marker), str),
            "labels": self.config.labels,
        }
        return _ticket(self._read(_Issue, "POST", "/issues", json=issue))

    def find(self, draft: Draft) -> Ticket | None:
        issues = self._since(draft.created, list[_Issue], "/issues", state="all")
        return next((_ticket(each) for each in issues if _is_marked(each.body, draft.key)), None)

    def can_comment_on(self, ticket: Ticket) -> bool:
        return f"/{self._repository}/issues/".lower() in (ticket.url or "").lower()

    def comment(self, ticket: Ticket, ticket_key: str, comment: Comment) -> None:
        body = {"body": _marker(comment.key) + comment.body}
        self._read(_Comment, "POST", _comments_of(ticket), json=body)

    def has_comment(self, ticket: Ticket, comment: Comment) -> bool:
        comments = self._since(comment.created, list[_Comment], _comments_of(ticket))
        return any(_is_marked(each.body, comment.key) for each in comments)

    def _since(self, moment: float, shape: type[list[T]], path: str, **query: str) -> Iterator[T]:
        since = strftime("%Y-%m-%dT%H:%M:%SZ", gmtime(moment - _CLOCK_SKEW))
        for page in count(1):
            params = {**query, "since": since, "per_page": _PAGE, "page": page}
            items = self._read(shape, "GET", path, params=params)
            yield from items
            if len(items) < _PAGE:
                return

    def check(self) -> None:
        repository = self._read(_Repository, "GET", "")
        if not repository.has_issues:
            raise Refused(f"Turn on Issues in the settings of {self._repository}.")
        if not repository.private:
            raise Refused(f"{self._repository} is public: anyone could read the tickets.")

    def _read(self, shape: type[T], method: str, path: str, **options: Any) -> T:
        headers = {
            "Authorization": f"Bearer {self.secret()}",
            "Accept": "application/vnd.github+json",
        }
        path = f"/repos/{self._repository}{path}"
        return self._api.read(shape, method, path, headers=headers, **options)


def _marker(key: str) -> str:
    """In the body, because labels vanish silently without push access."""
    return f"<!-- {key} -->\n\n"


def _is_marked(body: str | None, key: str) -> bool:
    return (body or "").startswith(_marker(key).strip())


def _comments_of(ticket: Ticket) -> str:
    return f"/issues/{ticket.id.removeprefix('#')}/comments"


def _ticket(issue: _Issue) -> Ticket:
    return Ticket(f"#{issue.number}", issue.html_url)
