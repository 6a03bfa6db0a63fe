"""Sends to Slack under our own retry policy: the SDK's would post twice after a lost reply."""

import copy
import json
import time
from collections.abc import Callable
from http.client import HTTPException
from typing import Any, NamedTuple, Self

import requests
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from whyqueued.slack.surfaces import Message, View
from whyqueued.slack.text import fit

TIMEOUT = 10
_ATTEMPTS = 3
_NOT_REPEATABLE = {"chat.postMessage", "files.completeUploadExternal", "views.open"}
# Slack says of these that part of the call may have succeeded.
_UNSURE_ERRORS = {"internal_error", "fatal_error", "request_timeout", "service_unavailable"}


class DeliveryError(Exception):
    """Its text holds a method and a code, never a message's content."""


class Refused(DeliveryError):
    """Certainly not done."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


class RateLimited(DeliveryError):
    """Not done, and Slack's wait is longer than our patience."""

    def __init__(self, retry_after: float) -> None:
        super().__init__(f"rate limited for {retry_after:g} s")
        self.retry_after = retry_after


class Unconfirmed(DeliveryError):
    """May or may not have been done."""


class Posted(NamedTuple):
    channel: str
    ts: str


def web_client(token: str, api_url: str) -> WebClient:
    base_url = api_url.rstrip("/") + "/"
    return WebClient(token=token, base_url=base_url, timeout=TIMEOUT, retry_handlers=[])


class Delivery:
    def __init__(self, client: WebClient, patience: float = 20) -> None:
        self.client = client
        self._patience = patience

    def with_patience(self, seconds: float) -> Self:
        other = copy.copy(self)
        other._patience = seconds
        return other

    def call(self, method: str, **arguments: Any) -> dict[str, Any]:
        given = {name: value for name, value in arguments.items() if value is not None}
        return self._retrying(lambda: self._api(method, given), method not in _NOT_REPEATABLE)

    def post(self, channel: str, message: Message, thread: str | None = None) -> Posted:
        sent = self.call("chat.postMessage", channel=channel, thread_ts=thread, **message.payload())
        return Posted(sent["channel"], sent["ts"])

    def post_ephemeral(self, channel: str, user: str, message: Message, thread: str | None) -> None:
        where = {"channel": channel, "user": user, "thread_ts": thread}
        self.call("chat.postEphemeral", **where, **message.payload())

    def update(self, channel: str, ts: str, message: Message) -> None:
        self.call("chat.update", channel=channel, ts=ts, **message.payload())

    def dm_channel(self, user: str) -> str:
        return str(self.call("conversations.open", users=user)["channel"]["id"])

    def dm(self, user: str, message: Message) -> Posted:
        return self.post(self.dm_channel(user), message)

    def respond(self, url: str, message: Message, *, in_channel: bool = False) -> None:
        """A private reply is retried when unconfirmed: twice is better than never."""
        body = message.payload() | {
            "response_type": "in_channel" if in_channel else "ephemeral",
            "replace_original": message.replace,
        }
        data = json.dumps(body).encode()
        self._retrying(lambda: self._send(url, data, "application/json"), not in_channel)

    def upload(
        self,
        name: str,
        data: bytes,
        channel: str | None = None,
        comment: str = "",
        thread: str | None = None,
    ) -> str:
        slot = self.call("files.getUploadURLExternal", filename=name, length=len(data))
        self._retrying(lambda: self._send(slot["upload_url"], data, "application/octet-stream"))
        self.call(
            "files.completeUploadExternal",
            files=[{"id": slot["file_id"], "title": name}],
            channel_id=channel,
            thread_ts=thread,
            initial_comment=fit(comment, 3000) or None,
        )
        return str(slot["file_id"])

    def update_view(self, view_id: str, view: View) -> None:
        self.call("views.update", view_id=view_id, view=view)

    def publish_home(self, user: str, view: View) -> None:
        self.call("views.publish", user_id=user, view=view)

    def _retrying(
        self, send: Callable[[], dict[str, Any]], repeatable: bool = True
    ) -> dict[str, Any]:
        patience, attempts = self._patience, 0
        while True:
            try:
                return send()
            except RateLimited as limited:
                patience -= limited.retry_after
                if patience < 0:
                    raise
                time.sleep(limited.retry_after)
            except Unconfirmed:
                attempts += 1
                if not repeatable or attempts == _ATTEMPTS:
                    raise
                time.sleep(0.2 * attempts)

    def _api(self, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
        # Every method takes a form; only some take JSON.
        form = {
            name: json.dumps(value) if isinstance(value, bool | dict | list) else value
            for name, value in arguments.items()
        }
        try:
            data = self.client.api_call(method, params=form).data
        except SlackApiError as error:
            raise _api_failure(method, error.response) from None
        except (OSError, HTTPException) as error:
            raise Unconfirmed(f"{method}: {type(error).__name__}") from None
        return data if isinstance(data, dict) else {}

    def _send(self, url: str, data: bytes, content_type: str) -> dict[str, Any]:
        headers = {"Content-Type": content_type}
        try:
            reply = requests.post(url, data=data, headers=headers, timeout=TIMEOUT)
        except requests.RequestException as error:
            raise Unconfirmed(type(error).__name__) from None
        if reply.status_code == 429:
            raise RateLimited(_retry_after(reply.headers))
        # A bad payload is a refusal whatever status it comes with.
        if reply.status_code >= 500 and "invalid_blocks" not in reply.text:
            raise Unconfirmed(f"HTTP {reply.status_code}")
        if reply.status_code != 200:
            raise Refused(reply.text[:100] or f"HTTP {reply.status_code}")
        return {}


def _api_failure(method: str, response: Any) -> DeliveryError:
    status = getattr(response, "status_code", 500)
    if status == 429:
        return RateLimited(_retry_after(response.headers))
    if status >= 500 or response.get("error") in _UNSURE_ERRORS:
        return Unconfirmed(f"{method}: HTTP {status}")
    return Refused(str(response.get("error")))


def _retry_after(headers: Any) -> float:
    value = next((str(v) for name, v in headers.items() if name.lower() == "retry-after"), "")
    return max(float(value), 1.0) if value.isdecimal() else 1.0
