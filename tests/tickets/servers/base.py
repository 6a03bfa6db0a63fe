"""A loopback HTTP server that can fail in each of the ways a hosted one does."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from whyqueued.config.secret import Secret
from whyqueued.config.tickets import TicketsConfig

SECRET = "c2VjcmV0LWZvci10ZXN0cw=="
SECRET_VARIABLE = "TEST_TICKET_SECRET"


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def json(self):
        require(self.headers["Content-Type"] == "application/json", 415, "not JSON")
        return json.loads(self.body)


@dataclass
class Reply(Exception):
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


@dataclass
class Filed:
    title: str
    body: object
    sent: dict
    files: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    closed: bool = False


def require(condition, status, reason):
    if not condition:
        raise Reply(status, {"error": reason})


DROP = "act, then close the connection without a reply"
LOSE = "close the connection without acting"
HANG = "act, then never reply"


class TicketServer:
    settings: dict
    create_path: str
    comment_path: str
    """Where a comment on the first ticket is sent."""

    def __init__(self):
        self.tickets = []
        self.calls = []
        self.search_is_behind = False
        self.outage = None
        self._faults = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def section(self):
        return {"url": self.url, "secret": {"env": SECRET_VARIABLE}} | self.settings

    def config(self, **changes):
        return TicketsConfig(**self.section() | {"secret": Secret(env=SECRET_VARIABLE)} | changes)

    def fail_next(self, fault, path=None):
        """Spoil the next write to a path that ends so; by default, the next create."""
        self._faults.append((path or self.create_path, fault))

    def searchable(self):
        return [] if self.search_is_behind else list(enumerate(self.tickets, 1))

    def comments_shown(self, ticket):
        """Oldest first."""
        return [] if self.search_is_behind else ticket.comments

    def route(self, call):
        raise NotImplementedError

    def answer(self, call):
        with self._lock:
            self.calls.append(call)
            fault = self.outage or self._take_fault(call)
            if isinstance(fault, Reply):
                return fault
            if fault == LOSE:
                return None
            try:
                reply = self.route(call) or Reply(404, {"error": "no such route"})
            except Reply as refusal:
                reply = refusal
        if fault == HANG:
            self._closing.wait()
        return None if fault else reply

    def _take_fault(self, call):
        for entry in self._faults:
            if call.method != "GET" and call.path.endswith(entry[0]):
                self._faults.remove(entry)
                return entry[1]
        return None


def _handler(server):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            query = dict(parse_qsl(url.query))
            reply = server.answer(Call(self.command, url.path, query, self.headers, body))
            if reply is None:
                return
            content = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
            with suppress(ConnectionError):
                self.send_response(reply.status)
                for name, value in reply.headers.items():
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(content.encode())))
                self.end_headers()
                self.wfile.write(content.encode())

        do_POST = do_PUT = do_GET

        def log_message(self, *_):
            pass

    return Handler
