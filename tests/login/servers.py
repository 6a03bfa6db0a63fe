"""What a login meets, on loopback: a TLS server that checks tokens, an OIDC provider, proxies."""

import base64
import json
import select
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler
from urllib.parse import parse_qsl

import yaml

CLUSTER_NAME = "cluster.test"
"""Only the proxies know this name."""


def write_kubeconfig(folder, cluster, user):
    content = {
        "current-context": "east",
        "contexts": [{"name": "east", "context": {"cluster": "east", "user": "me"}}],
        "clusters": [{"name": "east", "cluster": cluster}],
        "users": [{"name": "me", "user": user}],
    }
    path = folder / "kubeconfig"
    path.write_text(yaml.safe_dump(content))
    return path


def jwt(expires_in):
    claims = json.dumps({"exp": time.time() + expires_in}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


class _Loopback(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A refused handshake is among the things tested."""


class _Json(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        status, content = self.server.answer(self)
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


class _Tls(_Loopback):
    def __init__(self, certificate, key):
        super().__init__(_Json)
        self.certificate, self.key = certificate, key
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.socket = self.tls.wrap_socket(self.socket, server_side=True)


class ApiServer(_Tls):
    def __init__(self, certificate, key):
        super().__init__(certificate, key)
        self.cluster = {"server": self.url, "certificate-authority": str(certificate)}
        self.accepts = lambda token: True
        self.tokens = []

    def require_client_certificate(self):
        self.tls.verify_mode = ssl.CERT_REQUIRED
        self.tls.load_verify_locations(self.certificate)

    def answer(self, request):
        self.tokens.append(request.headers.get("Authorization", "").removeprefix("Bearer "))
        return 200 if self.accepts(self.tokens[-1]) else 401, {}


class OidcProvider(_Tls):
    """Takes each refresh token once, as Dex does, and the client only in the form."""

    def __init__(self, certificate, key):
        super().__init__(certificate, key)
        self.refresh_token, self.refreshes = "refresh-0", 0
        self.rotates = True

    def answer(self, request):
        if request.path == "/.well-known/openid-configuration":
            return 200, {"token_endpoint": f"{self.url}/token"}
        form = dict(parse_qsl(request.rfile.read(int(request.headers["Content-Length"])).decode()))
        if form.get("client_id") != "kubernetes":
            return 401, {"error": "invalid_client"}
        if form["refresh_token"] != self.refresh_token:
            return 400, {"error": "invalid_grant", "error_description": form["refresh_token"]}
        self.refreshes += 1
        tokens = {"access_token": "unused", "id_token": jwt(3600)}
        if self.rotates:
            tokens["refresh_token"] = self.refresh_token = f"refresh-{self.refreshes}"
        return 200, tokens


class Proxy(_Loopback):
    """HTTP CONNECT and SOCKS5. Whatever name is asked for, it connects to the one server given."""

    def __init__(self, upstream):
        super().__init__(_Tunnel)
        self.upstream = upstream.server_address
        self.address = f"127.0.0.1:{self.server_port}"
        self.asked_for, self.logins = [], []
        self.refuses = False


class _Tunnel(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        opened = self._socks() if self.rfile.read(1) == b"\x05" else self._connect()
        if not opened:
            return
        with socket.create_connection(self.server.upstream) as upstream:
            other = {upstream: self.connection, self.connection: upstream}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def _socks(self):
        with_password = 2 in self._counted()
        self.wfile.write(b"\x05\x02" if with_password else b"\x05\x00")
        if with_password:
            self.rfile.read(1)
            self.server.logins.append(b":".join([self._counted(), self._counted()]).decode())
            self.wfile.write(b"\x01\x00")
        self.rfile.read(4)
        self.server.asked_for.append(self._counted().decode())
        self.rfile.read(2)
        self.wfile.write(bytes([5, 2 * self.server.refuses, 0, 1, 0, 0, 0, 0, 0, 0]))
        return not self.server.refuses

    def _connect(self):
        self.server.asked_for.append(self.rfile.readline().split()[1].decode().rpartition(":")[0])
        while line := self.rfile.readline().strip():
            if line.lower().startswith(b"proxy-authorization"):
                self.server.logins.append(base64.b64decode(line.split()[-1]).decode())
        status = "403 Forbidden" if self.server.refuses else "200 OK"
        self.wfile.write(f"HTTP/1.1 {status}\r\n\r\n".encode())
        return not self.server.refuses
