"""What people do in Slack, sent to the app in process, over signed HTTP or by Socket Mode."""

import contextlib
import hashlib
import hmac
import itertools
import json
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import urlencode

import requests
from slack_bolt import BoltRequest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.slack_limits import message_faults, walk
from tests.support.slack_workspace import BOT_USER, TEAM, ApiError, Workspace

DEADLINE = 40


@dataclass
class Turn:
    """One command, click, submission or event, and what came back for it."""

    slack: "People"
    id: str
    channel: str | None
    issued: float
    clicked: dict | None = None
    replies: list = field(default_factory=list)
    ack_seconds: float | None = None

    def reply(self, index=0):
        self.slack.wait_for(lambda: len(self.replies) > index)
        return self.replies[index]


class People(Workspace):
    signing_secret = "local-signing-secret"

    def __init__(self, scopes):
        super().__init__(scopes)
        self.changed = threading.Condition()
        self.sockets = []
        self._turns = {}
        self._acked = set()
        self._app = None
        self._socket_server = None
        self._rotation = itertools.count()

    def attach(self, app):
        """A Bolt app, or the URL of one. With neither, payloads go by Socket Mode."""
        self._app = app

    def wait_for(self, condition, timeout=DEADLINE):
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, f"Slack waited in vain; {self.violations=}"
            with self.changed:
                self.changed.wait(0.05)
        return result

    def command(self, text, user="U1", channel="C1"):
        turn = self._turn(channel)
        payload = {"command": "/whyqueued", "text": text, "team_id": TEAM, "user_id": user}
        payload |= {"channel_id": channel, "channel_name": self._name(channel)}
        payload |= self._handles(turn)
        return self._send(turn, "slash_commands", payload)

    def click(self, surface, name, user="U1", value=None):
        """`name` is a label or an action; `value` stands in for the button's."""
        element = next(
            part
            for part in walk(surface["blocks"])
            if "action_id" in part and name in (part["action_id"], part.get("text", {}).get("text"))
        )
        action = {"type": element["type"], "action_id": element["action_id"], "block_id": "b"}
        if value or "value" in element:
            action["value"] = value or element["value"]
        turn = self._turn(surface.get("channel"), surface)
        payload = self._interaction("block_actions", user, turn) | {"actions": [action]}
        if turn.channel is None:
            payload |= {"container": {"type": "view", "view_id": surface["id"]}, "view": surface}
        else:
            private = surface.get("response_type") == "ephemeral"
            container = {"type": "message", "message_ts": surface["ts"], "is_ephemeral": private}
            container |= {"thread_ts": surface["thread_ts"]} if "thread_ts" in surface else {}
            channel = {"id": turn.channel, "name": self._name(turn.channel)}
            payload |= {"container": container, "channel": channel}
            payload |= {} if private else {"message": surface}
        return self._send(turn, "interactive", payload)

    def submit(self, view, inputs, user="U1"):
        values = {
            name: {name: {"type": "plain_text_input", "value": text}}
            for name, text in inputs.items()
        }
        turn = self._turn(None)
        payload = self._interaction("view_submission", user, turn)
        return self._send(
            turn, "interactive", payload | {"view": view | {"state": {"values": values}}}
        )

    def mention(self, text, user="U1", channel="C1", thread=None):
        """Returns the event, which Slack may send again."""
        written = self.write(channel, f"<@{BOT_USER}> {text}", user, thread)
        return self._heard(written | {"type": "app_mention"}, "app_mentions:read")

    def direct_message(self, text, user="U1", thread=None):
        channel = self._conversations_open({"users": user})["channel"]["id"]
        written = self.write(channel, text, user, thread)
        return self._heard(written | {"channel_type": "im"}, "im:history")

    def retry(self, event):
        return self.event(event, f"Ev{event['ts']}")

    def shortcut(self, message, user="U1", callback="why_queued"):
        turn = self._turn(message["channel"])
        payload = self._interaction("message_action", user, turn)
        payload |= {"callback_id": callback, "channel": {"id": turn.channel}, "message": message}
        return self._send(turn, "interactive", payload)

    def _name(self, channel):
        return self.channels.get(channel, {}).get("name", "directmessage")

    def _heard(self, event, scope):
        if scope in self.scopes:
            self.retry(event)
        return event

    def event(self, event, event_id=None):
        turn = self._turn(None)
        payload = {"type": "event_callback", "team_id": TEAM, "event": event}
        return self._send(turn, "events_api", payload | {"event_id": event_id or f"Ev{turn.id}"})

    def respond(self, id, args):
        turn = self._turns[id]
        if len(turn.replies) >= 5:
            self.violations.append("a response_url was used more than 5 times")
            raise ApiError("used_url")
        if self.now() - turn.issued > 1800:
            raise ApiError("expired_url")
        self._check(args, message_faults, shares_files=False)
        message = {"response_type": "ephemeral", **args}
        if turn.clicked is not None and turn.clicked.get("response_type") == "ephemeral":
            # What answers a private message may stay private, whatever it asks for.
            message["response_type"] = "ephemeral"
        message |= {"channel": turn.channel, "ts": self._new_id("1.")}
        if turn.clicked is not None and args.get("replace_original", True):
            turn.clicked |= {"text": args["text"], "blocks": args.get("blocks", [])}
        elif message["response_type"] == "in_channel":
            self._append(turn.channel, args)
        turn.replies.append(message)
        return {}

    def signed(self, body, at=None):
        stamp = str(int(at or time.time()))
        digest = hmac.new(
            self.signing_secret.encode(), f"v0:{stamp}:{body}".encode(), hashlib.sha256
        )
        kind = "application/json" if body.startswith("{") else "application/x-www-form-urlencoded"
        return {
            "content-type": kind,
            "x-slack-request-timestamp": stamp,
            "x-slack-signature": f"v0={digest.hexdigest()}",
        }

    def socket_url(self):
        if len(self.sockets) >= 10:
            raise ApiError("too_many_websockets")
        if self._socket_server is None:
            self._socket_server = serve(self._converse, "127.0.0.1", 0, close_timeout=0.2)
            threading.Thread(target=self._socket_server.serve_forever, daemon=True).start()
        return f"ws://127.0.0.1:{self._socket_server.socket.getsockname()[1]}/link"

    def disconnect(self, warn=False):
        """Drops every socket, or asks for the refresh that Slack asks for every few hours."""
        with self.changed:
            sockets, self.sockets = self.sockets, []
        for socket in sockets:
            if warn:
                socket.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
            else:
                socket.close_socket()

    def close_sockets(self):
        if self._socket_server:
            self.disconnect()
            self._socket_server.shutdown()

    def _converse(self, socket):
        with contextlib.suppress(ConnectionClosed):
            socket.send(json.dumps({"type": "hello"}))
            self.sockets.append(socket)
            for frame in socket:
                with self.changed:
                    self._acked.add(json.loads(frame)["envelope_id"])
                    self.changed.notify_all()
        with self.changed:
            if socket in self.sockets:
                self.sockets.remove(socket)

    def _turn(self, channel, clicked=None):
        with self.changed:
            turn = Turn(self, self._new_id(""), channel, self.now(), clicked)
            self._turns[turn.id] = turn
            self._triggers[turn.id] = turn.issued
        return turn

    def _handles(self, turn):
        url = {"response_url": f"{self.url}/response_url/{turn.id}"} if turn.channel else {}
        return {"trigger_id": turn.id, **url}

    def _interaction(self, kind, user, turn):
        person = {"id": user, "team_id": self.users.get(user, {}).get("team_id", TEAM)}
        return {"type": kind, "team": {"id": TEAM}, "user": person, **self._handles(turn)}

    def _send(self, turn, kind, payload):
        if self._app is None:
            sockets = self.wait_for(lambda: list(self.sockets))
            began = time.monotonic()
            envelope = {"envelope_id": turn.id, "type": kind, "payload": payload}
            sockets[next(self._rotation) % len(sockets)].send(json.dumps(envelope))
            self.wait_for(lambda: turn.id in self._acked)
        else:
            began = time.monotonic()
            assert self._request(kind, payload) == 200
        turn.ack_seconds = time.monotonic() - began
        if turn.ack_seconds > 3:
            self.violations.append(f"acknowledged after {turn.ack_seconds:.1f} s")
        return turn

    def _request(self, kind, payload):
        body = {
            "slash_commands": lambda: urlencode(payload),
            "interactive": lambda: urlencode({"payload": json.dumps(payload)}),
            "events_api": lambda: json.dumps(payload),
        }[kind]()
        if isinstance(self._app, str):
            reply = requests.post(self._app, body, headers=self.signed(body), timeout=DEADLINE)
            return reply.status_code
        return self._app.dispatch(BoltRequest(body=body, headers=self.signed(body))).status
