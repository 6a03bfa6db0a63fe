"""Serves the synthetic cluster over the API's list and watch protocol, in a process of its own.

A real API server needs far longer than the benchmark itself to take in 150,000 pods.
"""

import itertools
import ssl
import subprocess
import sys
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import requests
import yaml
from msgspec.json import encode

from tests.bench import manifests
from tests.bench.extras import QUEUE_LABEL
from tests.bench.synthetic import TEAMS, synthetic_cluster
from tests.support.processes import Process, answers, free_port
from tests.support.programs import program
from whyqueued.kube.kinds import KINDS

CLOCK = (TEAMS[0], "clock")
"""A finished pod whose `sent` label is the time at which its latest change was sent."""
_GROUPS = ("", "apps", "batch", "kueue.x-k8s.io", "resource.k8s.io", "storage.k8s.io")
_SERVED = [kind for kind in KINDS if kind.group in _GROUPS]
_PLURALS = {kind.kind: kind.plural for kind in _SERVED}


class Store:
    def __init__(self, nodes):
        self.changed = threading.Condition()
        self.version = self.forgotten = 1
        self.rate = 0
        self.objects = defaultdict(dict)
        self.history = defaultdict(lambda: deque(maxlen=200_000))
        self.jobs = deque()
        for manifest in synthetic_cluster(nodes):
            self._write("ADDED", manifest)
            if manifest["kind"] == "Job":
                self.jobs.append((manifest, []))
            elif manifest["kind"] == "Pod":
                self.jobs[-1][1].append(manifest["spec"].get("nodeName"))
        self.jobs = deque((job, places) for job, places in self.jobs if _churns(job))

    def _write(self, change, manifest):
        plural, metadata = _PLURALS[manifest["kind"]], manifest["metadata"]
        metadata["resourceVersion"] = str(self.version)
        raw = self.objects[plural][metadata["uid"]] = encode(manifest)
        if change == "DELETED":
            del self.objects[plural][metadata["uid"]]
        return plural, raw

    def _send(self, change, manifest):
        self.version += 1
        plural, raw = self._write(change, manifest)
        line = b'{"type":"%s","object":%s}\n' % (change.encode(), raw)
        self.history[plural].append((self.version, line))

    def churn(self):
        """Replace the oldest running Job with one of a new name, at `rate` pod changes a second."""
        due = time.monotonic()
        for serial in itertools.count():
            while not self.rate:
                time.sleep(0.1)
                due = time.monotonic()
            with self.changed:
                due += self._replace_job(f"churn-{serial}") / self.rate
                self.changed.notify_all()
            time.sleep(max(0, due - time.monotonic()))

    def _replace_job(self, name):
        old, places = self.jobs.popleft()
        team, spec = old["metadata"]["namespace"], old["spec"]["template"]["spec"]
        labels = old["metadata"]["labels"] | {"app": name}
        new = manifests.job(name, team, spec, labels, len(places))
        self.jobs.append((new, places))
        self._send("ADDED", new)
        for change, job, nodes in [
            ("DELETED", old, places),
            ("ADDED", new, [None] * len(places)),
            ("MODIFIED", new, places),
        ]:
            for pod in manifests.pods_of(job, nodes):
                self._send(change, pod)
        self._send("DELETED", old)
        clock = manifests.pod(CLOCK[1], CLOCK[0], spec, {"sent": str(time.time())}, on=places[0])
        self._send("MODIFIED", clock | {"status": {"phase": "Succeeded"}})
        return 3 * len(places)

    def forget(self):
        """Every watch now gets 410 and must list again."""
        with self.changed:
            self.version += 1
            self.forgotten = self.version
            self.history.clear()
            self.changed.notify_all()


def _churns(job):
    """Those that run, and have no Kueue Workload or device claim to be replaced with them."""
    metadata = job["metadata"]
    return metadata["name"].startswith(("train", "serve")) and QUEUE_LABEL not in metadata["labels"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    store: Store
    lists = {}

    def log_message(self, *_):
        pass

    def do_POST(self):
        url = urlsplit(self.path)
        if url.path == "/churn":
            self.store.rate = int(url.query)
        elif url.path == "/forget":
            self.store.forget()
        self._reply(b"{}")

    def do_GET(self):
        url = urlsplit(self.path)
        query, plural = dict(parse_qsl(url.query)), url.path.rpartition("/")[2]
        if url.path == "/apis":
            groups = {kind.group for kind in _SERVED} - {""}
            versions = {"versions": [{"version": "v1"}], "preferredVersion": {"version": "v1"}}
            self._reply(encode({"groups": [{"name": group} | versions for group in groups]}))
        elif plural == "v1":
            group = url.path.removeprefix("/api/").removeprefix("/apis/").rpartition("/")[0]
            resources = [{"name": kind.plural} for kind in _SERVED if kind.group == group]
            self._reply(encode({"resources": resources}))
        elif "watch" in query:
            self._watch(plural, int(query["resourceVersion"]), int(query["timeoutSeconds"]))
        elif "limit" in query:
            self._page(plural, int(query["limit"]), query.get("continue"))
        else:
            self._reply(b"{}", 404)

    def _reply(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _page(self, plural, limit, token):
        with self.store.changed:
            whole = (self.store.version, list(self.store.objects[plural].values()), 0)
        version, items, start = self.lists.pop(token) if token else whole
        token = f"{threading.get_ident()}-{time.time()}" if start + limit < len(items) else ""
        if token:
            self.lists[token] = version, items, start + limit
        metadata = encode({"resourceVersion": str(version), "continue": token})
        page = b",".join(items[start : start + limit])
        self._reply(b'{"metadata":%s,"items":[%s]}' % (metadata, page))

    def _watch(self, plural, version, seconds):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        store, deadline = self.store, time.monotonic() + seconds
        while time.monotonic() < deadline:
            with store.changed:
                if version < store.forgotten:
                    self._chunk(b'{"type":"ERROR","object":{"code":410,"message":"old"}}\n')
                    break
                events = list(_newer(store.history[plural], version))
                version = store.version
                if not events:
                    store.changed.wait(deadline - time.monotonic())
            for _, line in reversed(events):
                self._chunk(line)
            time.sleep(0 if plural in ("pods", "jobs") else 0.5)
        self._chunk(b"")

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def _newer(history, version):
    return itertools.takewhile(lambda event: event[0] > version, reversed(history))


class ApiStandIn:
    def __init__(self, url, certificate, kubeconfig):
        self._url, self._certificate, self.kubeconfig = url, certificate, kubeconfig

    def tell(self, order):
        """`churn?RATE` or `forget`."""
        requests.post(
            f"{self._url}/{order}", verify=self._certificate, timeout=60
        ).raise_for_status()


@contextmanager
def api_standin(folder, nodes):
    port = free_port()
    url, kubeconfig = f"https://127.0.0.1:{port}", folder / "standin.kubeconfig"
    pem = str(folder / "standin.pem")
    subject = ["-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1"]
    generate = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", pem, "-out", pem]
    subprocess.run([program("openssl"), *generate, *subject], check=True, capture_output=True)
    content = {
        "current-context": "bench",
        "contexts": [{"name": "bench", "context": {"cluster": "bench"}}],
        "clusters": [{"name": "bench", "cluster": {"server": url, "certificate-authority": pem}}],
    }
    kubeconfig.write_text(yaml.safe_dump(content))
    arguments = [sys.executable, "-m", __name__, port, nodes, pem]
    with Process(arguments, folder / "standin.log", lambda: answers(f"{url}/apis", verify=pem)):
        yield ApiStandIn(url, pem, str(kubeconfig))


if __name__ == "__main__":
    Handler.store = Store(int(sys.argv[2]))
    threading.Thread(target=Handler.store.churn, daemon=True).start()
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sys.argv[3])
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()
