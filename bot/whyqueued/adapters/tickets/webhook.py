"""Any other system, through a POST signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
import time

import msgspec

from whyqueued.adapters.tickets.api import Api
from whyqueued.adapters.tickets.base import Comment, Draft, Refused, Ticket, TicketSystem
from whyqueued.config.tickets import TicketsConfig


class _Reply(msgspec.Struct):
    id: str | int | None = None
    url: str | None = None


class Webhook(TicketSystem):
    """The receiver must ignore a `webhook-id` that it has seen: there is nothing to search."""

    title = "The ticket webhook"
    repeats_safely = True
    repeats_comments_safely = True

    def __init__(self, config: TicketsConfig) -> None:
        super().__init__(config)
        self._url = self.need("url")

    def create(self, draft: Draft, receipt: str | None) -> Ticket:
        extras = {"labels": self.config.labels, "fields": self.config.fields}
        answered = self._post(self._url, draft.key, msgspec.structs.asdict(draft) | extras)
        try:
            reply = msgspec.json.decode(answered, type=_Reply)
        except (msgspec.DecodeError, RecursionError):
            reply = _Reply()
        return Ticket(str(reply.id or draft.key), reply.url)

    def find(self, draft: Draft) -> Ticket | None:
        return None

    def attach(self, draft: Draft, ticket: Ticket, receipt: str | None) -> bool:
        return True

    def can_comment_on(self, ticket: Ticket) -> bool:
        """Only when asked: a receiver that knows only tickets would file a comment as one."""
        return self.config.comments_url is not None

    def comment(self, ticket: Ticket, ticket_key: str, comment: Comment) -> None:
        about = {"type": "comment", "ticket": {"key": ticket_key, "id": ticket.id}}
        self._post(self.need("comments_url"), comment.key, msgspec.structs.asdict(comment) | about)

    def has_comment(self, ticket: Ticket, comment: Comment) -> bool:
        return False

    def check(self) -> None:
        self._key()

    def _post(self, url: str, key: str, content: dict[str, object]) -> bytes:
        body = msgspec.json.encode(content | {"schema_version": 1})
        sent = str(int(time.time()))
        signature = hmac.digest(self._key(), f"{key}.{sent}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": key,
            "webhook-timestamp": sent,
            "webhook-signature": "v1," + base64.b64encode(signature).decode(),
        }
        return (
            Api(self.title, url, self.config).send("POST", "", headers=headers, data=body).content
        )

    def _key(self) -> bytes:
        secret = self.secret()
        if not secret.startswith("whsec_"):
            return secret.encode()
        try:
            return base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        except binascii.Error:
            raise Refused(
                "tickets.secret starts with whsec_, but the rest is not base64."
            ) from None
