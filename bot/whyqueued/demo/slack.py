"""Takes Slack's place at both ends of the real Bolt app."""

import json
from typing import Any

from slack_bolt import App, BoltRequest
from slack_sdk import WebClient

from whyqueued.slack.delivery import Delivery

USER, CHANNEL, TEAM = "UDEMO", "CDEMO", "TDEMO"
_REPLY_URL = "reply"


class OfflineSlack(Delivery):
    def __init__(self) -> None:
        super().__init__(WebClient())
        self.replies: list[dict[str, Any]] = []
        self.files: dict[str, bytes] = {}

    def command(self, app: App, text: str) -> None:
        body = {"command": "/whyqueued", "text": text, "team_id": TEAM, "user_id": USER}
        self._dispatch(app, body | {"channel_id": CHANNEL})

    def click(self, app: App, button: dict[str, Any]) -> None:
        where = {"team": {"id": TEAM}, "user": {"id": USER}, "channel": {"id": CHANNEL}}
        self._dispatch(app, {"type": "block_actions", "actions": [button], **where})

    def _dispatch(self, app: App, body: dict[str, Any]) -> None:
        app.dispatch(BoltRequest(body=body | {"response_url": _REPLY_URL}, mode="socket_mode"))

    def _api(self, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
        name = arguments.get("filename")
        results: dict[str, dict[str, Any]] = {
            "auth.test": {"team_id": TEAM},
            "users.info": {"user": {"team_id": TEAM, "profile": {"email": "user-a@example.com"}}},
            "conversations.open": {"channel": {"id": "DDEMO"}},
            "chat.postMessage": {"channel": "DDEMO", "ts": "1"},
            "files.getUploadURLExternal": {"file_id": name, "upload_url": name},
        }
        return results.get(method, {})

    def _send(self, url: str, data: bytes, content_type: str) -> dict[str, Any]:
        if url == _REPLY_URL:
            self.replies.append(json.loads(data))
        else:
            self.files[url] = data
        return {}
