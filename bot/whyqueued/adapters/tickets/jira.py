"""Jira Cloud and Jira Data Center, which differ in login, text format and search."""

import base64
import json
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, TypeVar

import msgspec

from whyqueued.adapters.tickets import markup
from whyqueued.adapters.tickets.api import Api, BadCredentials, MissingScope
from whyqueued.adapters.tickets.base import Comment, Draft, Refused, Ticket, TicketSystem
from whyqueued.config.tickets import TicketsConfig
from whyqueued.errors import UserError

T = TypeVar("T")

_SUMMARY_LIMIT = 254
_DESCRIPTION_LIMIT = 32_767
_ALWAYS_SENT = {"project", "issuetype", "summary", "description", "labels"}
_GATEWAY = "/ex/jira/"


class _Attachment(msgspec.Struct):
    filename: str


class _Fields(msgspec.Struct):
    attachment: list[_Attachment] = []


class _Issue(msgspec.Struct):
    key: str
    fields: _Fields = msgspec.field(default_factory=_Fields)


class _Found(msgspec.Struct):
    issues: list[_Issue]


class _Comments(msgspec.Struct):
    comments: list[msgspec.Raw]


class _AttachmentRules(msgspec.Struct, rename="camel"):
    enabled: bool
    upload_limit: int = 0


class _Meta(msgspec.Struct, rename="camel"):
    """An issue type or a field."""

    name: str
    id: str = ""
    field_id: str = ""
    required: bool = False
    has_default_value: bool = False


class _MetaPage(msgspec.Struct, rename="camel"):
    issue_types: list[_Meta] = []
    fields: list[_Meta] = []
    values: list[_Meta] = []


class _Jira(TicketSystem):
    root: ClassVar[str]
    search_path: ClassVar[str]

    def __init__(self, config: TicketsConfig) -> None:
        super().__init__(config)
        self._url = self.need("url").rstrip("/")
        self._project = self.need("project").strip().upper()
        self._api = Api(self.title, (config.api_url or self._url).rstrip("/") + self.root, config)

    @abstractmethod
    def _authorization(self) -> str: ...

    @abstractmethod
    def _description(self, markdown: str) -> object: ...

    def create(self, draft: Draft, receipt: str | None) -> Ticket:
        fields = self.config.fields | {
            "project": {"key": self._project},
            "issuetype": {"name": self.config.issue_type},
            "summary": markup.one_line(draft.title, _SUMMARY_LIMIT),
            "description": self._description(draft.body),
            "labels": [draft.key, *("-".join(label.split()) for label in self.config.labels)],
        }
        return self._ticket(self._read(_Issue, "POST", "/issue", json={"fields": fields}))

    def find(self, draft: Draft) -> Ticket | None:
        query = {"jql": f'labels = "{draft.key}"', "fields": "key"}
        issues = self._read(_Found, "GET", self.search_path, params=query).issues
        if issues:
            return self._ticket(issues[0])
        self._confirm_login()
        return None

    def attach(self, draft: Draft, ticket: Ticket, receipt: str | None) -> bool:
        path = f"/issue/{ticket.id}"
        issue = self._read(_Issue, "GET", path, params={"fields": "attachment"})
        if _Attachment(draft.filename) in issue.fields.attachment:
            return True
        rules = self._read(_AttachmentRules, "GET", "/attachment/meta")
        if not rules.enabled or len(draft.bundle) > rules.upload_limit:
            return False
        with self._refusal_checked():
            self._api.send(
                "POST",
                f"{path}/attachments",
                headers={"Authorization": self._authorization(), "X-Atlassian-Token": "no-check"},
                files={"file": (draft.filename, draft.bundle, "application/zip")},
            )
        return True

    def can_comment_on(self, ticket: Ticket) -> bool:
        return ticket == self._ticket(_Issue(ticket.id))

    def comment(self, ticket: Ticket, ticket_key: str, comment: Comment) -> None:
        body = {"body": self._description(comment.with_key)}
        self._read(object, "POST", f"/issue/{ticket.id}/comment", json=body)

    def has_comment(self, ticket: Ticket, comment: Comment) -> bool:
        newest = {"orderBy": "-created", "maxResults": 100}
        page = self._read(_Comments, "GET", f"/issue/{ticket.id}/comment", params=newest)
        return any(comment.key.encode() in bytes(each) for each in page.comments)

    def check(self) -> None:
        path = f"/issue/createmeta/{self._project}/issuetypes"
        types = {entry.name: entry.id for entry in self._meta(path)}
        if self.config.issue_type not in types:
            raise Refused(f"tickets.issue_type must be one of: {', '.join(types)}.")
        fields = {f.field_id: f for f in self._meta(f"{path}/{types[self.config.issue_type]}")}
        if "labels" not in fields:
            raise Refused("Add Labels to Jira's create screen: lost tickets are found by label.")
        sent = _ALWAYS_SENT | self.config.fields.keys()
        if missing := [
            f"{key} ({field.name})"
            for key, field in fields.items()
            if field.required and not field.has_default_value and key not in sent
        ]:
            raise Refused(f"{self._project} requires {', '.join(missing)}: set tickets.fields.")

    def _meta(self, path: str) -> list[_Meta]:
        page = self._read(_MetaPage, "GET", path, params={"maxResults": 200})
        return page.issue_types or page.fields or page.values

    def _read(self, shape: type[T], method: str, path: str, **options: Any) -> T:
        headers = {"Authorization": self._authorization()}
        with self._refusal_checked():
            return self._api.read(shape, method, path, headers=headers, **options)

    @contextmanager
    def _refusal_checked(self) -> Iterator[None]:
        """A refusal is final only if it was meant for us, and not for an anonymous visitor."""
        try:
            yield
        except Refused:
            self._confirm_login()
            raise

    def _confirm_login(self) -> None:
        """Raises `BadCredentials`. `myself` is the one call that never serves a visitor."""
        with suppress(MissingScope, Refused):
            self._api.send("GET", "/myself", headers={"Authorization": self._authorization()})

    def _ticket(self, issue: _Issue) -> Ticket:
        return Ticket(issue.key, f"{self._url}/browse/{issue.key}")


class JiraCloud(_Jira):
    title = "Jira Cloud"
    root = "/rest/api/3"
    search_path = "/search/jql"

    def __init__(self, config: TicketsConfig) -> None:
        super().__init__(config)
        self._email = self.need("account")
        if _GATEWAY in self._url:
            raise UserError(
                "tickets.url is for links, so it must be the site, https://NAME.atlassian.net. "
                "Move this address to tickets.api_url."
            )

    def check(self) -> None:
        try:
            super().check()
        except MissingScope as error:
            raise Refused(f"{error} It needs read:jira-work and write:jira-work.") from None
        except BadCredentials as error:
            if self.config.api_url:
                raise
            raise Refused(
                f"{error} If the token has not expired and has scopes, set tickets.api_url to "
                f"https://api.atlassian.com{_GATEWAY}CLOUD_ID; {self._url}/_edge/tenant_info "
                "shows the ID."
            ) from None

    def _authorization(self) -> str:
        return "Basic " + base64.b64encode(f"{self._email}:{self.secret()}".encode()).decode()

    def _description(self, markdown: str) -> object:
        # The limit is applied to the document as JSON, which is longer than its text.
        fitted = markup.fit(markdown, _DESCRIPTION_LIMIT, lambda t: json.dumps(markup.to_adf(t)))
        return markup.to_adf(fitted)


class JiraDataCenter(_Jira):
    title = "Jira Data Center"
    root = "/rest/api/2"
    search_path = "/search"

    def _authorization(self) -> str:
        return f"Bearer {self.secret()}"

    def _description(self, markdown: str) -> object:
        return markup.to_wiki(markup.fit(markdown, _DESCRIPTION_LIMIT, markup.to_wiki))
