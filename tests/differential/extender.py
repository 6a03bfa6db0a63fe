"""A scheduler extender that notes the nodes which passed every built-in filter."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MAY_BIND = "differential/may-bind"
"""A pod without this annotation is refused everywhere. Its value, if any, is the only node."""


class Extender(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.offered = {}
        """Node names by pod UID. The scheduler does not call for a pod that fits nowhere."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Every restart of the scheduler drops its connection."""

    @property
    def config(self):
        url = f"http://127.0.0.1:{self.server_port}"
        return {
            "urlPrefix": url,
            "filterVerb": "filter",
            "nodeCacheCapable": True,
            "httpTimeout": "60s",
        }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        meta, nodes = asked["Pod"]["metadata"], asked["NodeNames"]
        self.server.offered[meta["uid"]] = set(nodes)
        allowed = meta.get("annotations", {}).get(MAY_BIND)
        accepted = [name for name in nodes if allowed in ("", name)]
        body = json.dumps({"NodeNames": accepted}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
