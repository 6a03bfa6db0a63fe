"""Any other system, through a POST signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
import time

import msgspec

from whyqueued.adapters.tickets.api import Api
from whyqueued.adapters.tickets.base import Draft, Refused, Ticket, TicketSystem
from whyqueued.config.tickets import TicketsConfig


class _Reply(msgspec.Struct):
    id: str | int | None = None
    url: str | None = None


class Webhook(TicketSystem):
    """The receiver must ignore a `webhook-id` that it has seen: there is nothing to search."""

    title = "The ticket webhook"
    repeats_safely = True

    def __init__(self, config: TicketsConfig) -> None:
        super().__init__(config)
        self._api = Api(self.title, self.need("url"), config)

    def create(self, draft: Draft, receipt: str | None) -> Ticket:
        extras = {"schema_version": 1, "labels": self.config.labels, "fields": self.config.fields}
        body = msgspec.json.encode(msgspec.structs.asdict(draft) | extras)
        sent = str(int(time.time()))
        signature = hmac.digest(self._key(), f"{draft.key}.{sent}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": draft.key,
            "webhook-timestamp": sent,
            "webhook-signature": "v1," + base64.b64encode(signature).decode(),
        }
        response = self._api.send("POST", "", headers=headers, data=body)
        try:
            reply = msgspec.json.decode(response.content, type=_Reply)
        except (msgspec.DecodeError, RecursionError):
            reply = _Reply()
        return Ticket(str(reply.id or draft.key), reply.url)

    def find(self, draft: Draft) -> Ticket | None:
        return None

    def attach(self, draft: Draft, ticket: Ticket, receipt: str | None) -> bool:
        return True

    def check(self) -> None:
        self._key()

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
