import subprocess

import pytest

from tests.login.servers import CLUSTER_NAME, ApiServer
from tests.support.programs import program


@pytest.fixture(scope="session")
def certificate_and_key(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    certificate, key = folder / "tls.crt", folder / "tls.key"
    command = [
        *(program("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=test"),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
        *("-addext", f"subjectAltName=IP:127.0.0.1,DNS:{CLUSTER_NAME}"),
        *("-keyout", key, "-out", certificate),
    ]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


@pytest.fixture
def api(certificate_and_key):
    with ApiServer(*certificate_and_key) as server:
        yield server


@pytest.fixture(autouse=True)
def no_ambient_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
