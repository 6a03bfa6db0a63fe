import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.live.objects import client_for
from tests.login.servers import write_kubeconfig
from whyqueued.errors import UserError

SCRIPT = f"""#!{sys.executable} -S
import os, sys
with open(os.environ["RUNS"], "a") as runs:
    print(os.environ["KUBERNETES_EXEC_INFO"], file=runs)
print(sys.argv[1])
"""


class Plugin:
    def __init__(self, folder, api, status, **settings):
        (folder / "plugin").write_text(SCRIPT)
        (folder / "plugin").chmod(0o700)
        self._runs = folder / "runs"
        version = {"apiVersion": "client.authentication.k8s.io/v1"}
        entry = {
            "command": "./plugin",
            "args": [json.dumps(version | {"kind": "ExecCredential", "status": status})],
            "env": [{"name": "RUNS", "value": str(self._runs)}],
        }
        user = {"exec": version | entry | settings}
        self.client = client_for(write_kubeconfig(folder, api.cluster, user))

    @property
    def runs(self):
        return [json.loads(line) for line in self._runs.read_text().splitlines()]


def token(seconds):
    expires = datetime.fromtimestamp(time.time() + seconds, UTC)
    return {"token": "t", "expirationTimestamp": expires.isoformat()}


@pytest.mark.parametrize(
    ("status", "runs"),
    [({"token": "t"}, 1), (token(3600 * 24), 1), (token(-60), 2)],
    ids=["no expiry", "far off", "past already"],
)
def test_it_is_not_run_again_for_each_request(tmp_path, api, status, runs):
    plugin = Plugin(tmp_path, api, status)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(plugin.client.get, ["/"] * 12))

    assert api.tokens == ["t"] * 12
    assert len(plugin.runs) == runs


def test_a_short_lived_token_is_used_until_it_expires(tmp_path, api, monkeypatch):
    plugin = Plugin(tmp_path, api, token(120))
    plugin.client.get("/")
    assert len(plugin.runs) == 1

    later = time.time() + 121
    monkeypatch.setattr("whyqueued.kube.client.time.time", lambda: later)
    plugin.client.get("/")
    assert len(plugin.runs) == 2


def test_a_token_that_the_cluster_keeps_refusing_is_asked_for_once_more(tmp_path, api):
    api.accepts = lambda token: False
    plugin = Plugin(tmp_path, api, {"token": "t"})

    for _ in range(5):
        with pytest.raises(UserError, match="Log in again"):
            plugin.client.get("/")

    assert len(plugin.runs) == 2


def test_it_is_told_of_the_cluster_and_may_answer_with_a_certificate(tmp_path, api):
    api.require_client_certificate()
    pair = {"clientCertificateData": api.certificate.read_text()}
    pair["clientKeyData"] = api.key.read_text()

    plugin = Plugin(tmp_path, api, pair, provideClusterInfo=True)

    assert plugin.client.get("/") == b"{}"
    (request,) = plugin.runs
    assert request["spec"]["cluster"]["server"] == api.url
    assert request["spec"]["cluster"]["certificate-authority-data"]


def test_a_missing_plugin_gives_its_install_hint(tmp_path, api):
    with pytest.raises(UserError, match=r"\./absent cannot be run.*brew install it"):
        Plugin(tmp_path, api, {}, command="./absent", installHint="brew install it")
