"""Stands between the product and a test API server, and misbehaves on request."""

import json
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

_PASSED_ON = ("Authorization", "Accept", "Content-Type")


class FaultyProxy(ThreadingHTTPServer):
    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.upstream = urllib3.connection_from_url(plane.url, ca_certs=plane.ca, maxsize=100)
        self.closing = threading.Event()
        self.flowing = threading.Event()
        self.flowing.set()
        self._refusals = {}
        self._refused = Counter()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def refuse(self, fragment, status, times=float("inf")):
        """Answer `status` to requests whose path and query hold `fragment`."""
        self._refused[fragment] = 0
        self._refusals[fragment] = status, times

    def allow(self, fragment):
        del self._refusals[fragment]

    def refusal_of(self, path):
        for fragment, (status, times) in list(self._refusals.items()):
            if fragment in path and self._refused[fragment] < times:
                self._refused[fragment] += 1
                return status
        return None

    def handle_error(self, request, client_address):
        """Either side may hang up at any moment: that is what is being tested."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.command, self.path))
        if status := self.server.refusal_of(self.path):
            self._refuse(status)
        else:
            self._forward()

    do_POST = do_GET

    def _refuse(self, status):
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        body = json.dumps({"kind": "Status", "code": status, "message": "refused by the test"})
        self.wfile.write(b"Too many requests\n" if status == 429 else body.encode())

    def _forward(self):
        reply = self.server.upstream.request(
            self.command,
            self.path,
            body=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            headers={name: self.headers[name] for name in _PASSED_ON if name in self.headers},
            preload_content=False,
            retries=False,
        )
        self.send_response(reply.status)
        self.end_headers()
        with reply, suppress(urllib3.exceptions.HTTPError):
            while "watch=" not in self.path or self.server.flowing.is_set():
                if not (received := reply.read1(1 << 16)):
                    return
                if "watch=" not in self.path or self.server.flowing.is_set():
                    self.wfile.write(received)
            # A silent watch: the connection stays open, and nothing more ever comes.
            self.server.closing.wait()
