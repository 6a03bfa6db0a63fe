"""Zendesk, through an OAuth client's credentials."""

from typing import Any, TypeVar

import msgspec

from whyqueued.adapters.tickets import markup
from whyqueued.adapters.tickets.api import Api, BadCredentials
from whyqueued.adapters.tickets.base import Comment, Draft, Refused, Ticket, TicketSystem
from whyqueued.config.tickets import TicketsConfig

T = TypeVar("T")

_SUBJECT_LIMIT = 255
_COMMENT_LIMIT = 64_000


class _Grant(msgspec.Struct):
    access_token: str


class _Upload(msgspec.Struct):
    token: str


class _Uploaded(msgspec.Struct):
    upload: _Upload


class _Ticket(msgspec.Struct):
    id: int


class _Created(msgspec.Struct):
    ticket: _Ticket


class _Found(msgspec.Struct):
    tickets: list[_Ticket]


class _Comment(msgspec.Struct):
    html_body: str = ""


class _Comments(msgspec.Struct):
    comments: list[_Comment]


class Zendesk(TicketSystem):
    title = "Zendesk"
    repeats_safely = True

    def __init__(self, config: TicketsConfig) -> None:
        super().__init__(config)
        self._url = self.need("url").rstrip("/")
        self._client_id = self.need("account")
        self._api = Api(self.title, self._url, config)
        self._token: str | None = None

    def upload(self, draft: Draft) -> str | None:
        try:
            return self._read(
                _Uploaded,
                "POST",
                "/uploads",
                headers={"Content-Type": "application/zip"},
                params={"filename": draft.filename},
                data=draft.bundle,
            ).upload.token
        except Refused:
            return None  # Too large, or attachments are off: the ticket is still worth filing.

    def create(self, draft: Draft, receipt: str | None) -> Ticket:
        body = markup.to_html(markup.fit(draft.body, _COMMENT_LIMIT, markup.to_html))
        ticket = self.config.fields | {
            "subject": markup.one_line(markup.without_placeholders(draft.title), _SUBJECT_LIMIT),
            "comment": {"html_body": body, "uploads": [receipt] if receipt else []},
            "external_id": draft.key,
            "tags": ["_".join(label.split()) for label in self.config.labels],
        }
        # One key with two bodies is refused, and a renewed upload changes the body.
        headers = {"Idempotency-Key": f"{draft.key}-{receipt}" if receipt else draft.key}
        created = self._read(_Created, "POST", "/tickets", headers=headers, json={"ticket": ticket})
        return self._ticket(created.ticket)

    def find(self, draft: Draft) -> Ticket | None:
        found = self._with_external_id(draft.key)
        return self._ticket(found[0]) if found else None

    def can_comment_on(self, ticket: Ticket) -> bool:
        return (ticket.url or "").startswith(f"{self._url}/agent/tickets/")

    def comment(self, ticket: Ticket, ticket_key: str, comment: Comment) -> None:
        # Idempotency-Key covers only the creation of a ticket.
        update = {"ticket": {"comment": {"html_body": markup.to_html(comment.with_key)}}}
        self._read(_Created, "PUT", _path(ticket), headers={}, json=update)

    def has_comment(self, ticket: Ticket, comment: Comment) -> bool:
        newest = {"sort": "-created_at", "page[size]": 100}
        page = self._read(_Comments, "GET", f"{_path(ticket)}/comments", headers={}, params=newest)
        return any(comment.key in each.html_body for each in page.comments)

    def check(self) -> None:
        self._with_external_id("whyqueued-check")

    def _with_external_id(self, key: str) -> list[_Ticket]:
        return self._read(
            _Found, "GET", "/tickets", headers={}, params={"external_id": key}
        ).tickets

    def _read(
        self, shape: type[T], method: str, path: str, *, headers: dict[str, str], **options: Any
    ) -> T:
        def call(token: str) -> T:
            signed = headers | {"Authorization": f"Bearer {token}"}
            return self._api.read(shape, method, f"/api/v2{path}", headers=signed, **options)

        try:
            return call(self._token or self._log_in())
        except BadCredentials:
            return call(self._log_in())  # Tokens expire, some after five minutes.

    def _log_in(self) -> str:
        grant = {
            "grant_type": "client_credentials",
            "client_id": self._client_id,
            "client_secret": self.secret(),
            "scope": "read write",
        }
        token = self._api.read(_Grant, "POST", "/oauth/tokens", headers={}, json=grant).access_token
        self._token = token
        return token

    def _ticket(self, ticket: _Ticket) -> Ticket:
        return Ticket(f"#{ticket.id}", f"{self._url}/agent/tickets/{ticket.id}")


def _path(ticket: Ticket) -> str:
    return f"/tickets/{ticket.id.removeprefix('#')}"
