import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.live.objects import client_for
from tests.login.servers import OidcProvider, jwt, write_kubeconfig
from whyqueued.errors import UserError


@pytest.fixture
def provider(certificate_and_key):
    with OidcProvider(*certificate_and_key) as server:
        yield server


@pytest.fixture
def expired(tmp_path, api, provider):
    settings = {
        "idp-issuer-url": provider.url,
        "idp-certificate-authority-data": base64.b64encode(api.certificate.read_bytes()).decode(),
        "client-id": "kubernetes",
        "id-token": jwt(-5),
        "refresh-token": provider.refresh_token,
    }
    user = {"auth-provider": {"name": "oidc", "config": settings}}
    path = write_kubeconfig(tmp_path, api.cluster, user)
    path.chmod(0o600)
    return path


def saved(path):
    return yaml.safe_load(path.read_text())["users"][0]["user"]["auth-provider"]["config"]


@pytest.mark.parametrize("rotates", [True, False])
def test_new_tokens_are_saved_and_the_rest_is_kept(expired, api, provider, rotates):
    provider.rotates = rotates
    before, old = yaml.safe_load(expired.read_text()), saved(expired)["id-token"]

    client_for(expired).get("/")

    assert api.tokens != [old]
    new = {"id-token": api.tokens[0], "refresh-token": provider.refresh_token}
    before["users"][0]["user"]["auth-provider"]["config"] |= new
    assert yaml.safe_load(expired.read_text()) == before
    assert expired.stat().st_mode & 0o777 == 0o600
    assert list(expired.parent.iterdir()) == [expired]


def test_commands_run_at_once_spend_the_refresh_token_once(expired, provider):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(client_for, [expired] * 4))

    assert provider.refreshes == 1


def test_the_token_is_not_spent_if_the_next_cannot_be_saved(expired, provider, monkeypatch):
    # Permissions do not bind root, which tests often run as.
    monkeypatch.setattr("whyqueued.kube.login.oidc.os.access", lambda *_: False)

    with pytest.raises(UserError, match="could not be saved"):
        client_for(expired)

    assert provider.refreshes == 0


def test_a_refused_refresh_says_to_log_in_and_changes_nothing(expired, provider):
    provider.refresh_token, before = "another", expired.read_text()

    with pytest.raises(UserError, match=r"refused to renew.*Log in again") as refusal:
        client_for(expired)

    assert "refresh-0" not in str(refusal.value)
    assert expired.read_text() == before


def test_the_refresh_token_goes_only_to_a_trusted_provider(expired, provider):
    expired.write_text(expired.read_text().replace("idp-certificate-authority-data", "unused"))

    with pytest.raises(UserError, match="SSLError"):
        client_for(expired)

    assert provider.refreshes == 0
