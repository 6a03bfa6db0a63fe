"""A strict Slack on loopback. Leaving its `with` block fails if a documented limit was broken."""

import contextlib
import json
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import yaml

from tests.support.slack_limits import text_of
from tests.support.slack_people import People
from tests.support.slack_workspace import ApiError, TooMany
from whyqueued.slack.delivery import web_client

__all__ = ["SlackStandIn", "text_of"]

MANIFESTS = Path(__file__).parents[2] / "deploy" / "slack"
_JSON_FIELDS = {"blocks", "metadata", "view", "files", "unfurl_links", "unfurl_media"}


@dataclass
class Hold:
    """Keeps one request waiting, before or after it takes effect."""

    after: bool
    arrived: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def release(self):
        self.released.set()

    def wait(self):
        self.arrived.set()
        self.released.wait(120)


class SlackStandIn(People):
    """Grants the manifest's scopes. Faults name a method, `response_url` or `upload`."""

    bot_token = "xoxb-local"
    app_token = "xapp-local"

    def __init__(self):
        manifest = yaml.safe_load((MANIFESTS / "socket-mode.yaml").read_text())
        super().__init__(manifest["oauth_config"]["scopes"]["bot"])
        self._faults = defaultdict(deque)
        self._holds = []
        self._calls = defaultdict(list)
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.slack = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.api_url = f"{self.url}/api/"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, failure, *_):
        for hold in self._holds:
            hold.release()
        self.close_sockets()
        self._http.shutdown()
        self._http.server_close()
        assert failure or not self.violations, self.violations

    def env(self):
        return {
            "SLACK_BOT_TOKEN": self.bot_token,
            "SLACK_APP_TOKEN": self.app_token,
            "SLACK_SIGNING_SECRET": self.signing_secret,
        }

    def client(self):
        return web_client(self.bot_token, self.api_url)

    def calls(self, method):
        return list(self._calls[method])

    def fail(self, method, error, times=1):
        self._faults[method] += [ApiError(error)] * times

    def throttle(self, method, retry_after=1, times=1):
        self._faults[method] += [TooMany(retry_after)] * times

    def drop(self, method, times=1):
        """The call takes effect, and its reply is lost."""
        self._faults[method] += ["drop"] * times

    def hold(self, method, after=False):
        self._holds.append(Hold(after))
        self._faults[method].append(self._holds[-1])
        return self._holds[-1]

    def serve(self, path, token, content_type, body):
        """Returns status, headers and body, or None to hang up."""
        _, area, name = path.partition("?")[0].split("/", 2)
        method = name if area == "api" else area
        args = {"data": body} if area == "upload" else _arguments(content_type, body)
        with self.changed:
            self._calls[method].append(args)
            fault = self._faults[method].popleft() if self._faults[method] else None
        if isinstance(fault, Hold) and not fault.after:
            fault.wait()
        reply = self._reply(area, name, token, args, fault)
        if isinstance(fault, Hold) and fault.after:
            fault.wait()
        return None if fault == "drop" else reply

    def _reply(self, area, name, token, args, fault):
        with self.changed:
            self.changed.notify_all()
            try:
                if isinstance(fault, Exception):
                    raise fault
                result = self._route(area, name, token, args)
            except TooMany as wait:
                return 429, {"Retry-After": str(wait)}, '{"ok": false, "error": "ratelimited"}'
            except ApiError as error:
                if area != "api":
                    return 404, {}, str(error)
                return 200, {}, json.dumps({"ok": False, "error": str(error)})
            scopes = {"x-oauth-scopes": ",".join(sorted(self.scopes))}
            return 200, scopes, json.dumps({"ok": True, **result})

    def _route(self, area, name, token, args):
        if area == "upload":
            self.files[name].data = args["data"]
            return {}
        if area == "response_url":
            return self.respond(name, args)
        opens_socket = name == "apps.connections.open"
        if token != (self.app_token if opens_socket else self.bot_token):
            raise ApiError("invalid_auth")
        return {"url": self.socket_url()} if opens_socket else self.invoke(name, args)


def _arguments(content_type, body):
    if content_type.startswith("application/json"):
        return json.loads(body or "{}")
    return {
        name: json.loads(value) if name in _JSON_FIELDS or value in ("true", "false") else value
        for name, value in parse_qsl(body.decode())
    }


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        reply = self.server.slack.serve(
            self.path,
            self.headers.get("Authorization", "").removeprefix("Bearer "),
            self.headers.get("Content-Type", ""),
            self.rfile.read(int(self.headers.get("Content-Length", 0))),
        )
        if reply is None:
            return
        status, headers, body = reply
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(body.encode())))
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
