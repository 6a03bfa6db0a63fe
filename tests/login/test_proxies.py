import pytest

from tests.live.objects import client_for
from tests.login.servers import CLUSTER_NAME, Proxy, write_kubeconfig
from whyqueued.errors import UserError
from whyqueued.kube.login.transport import proxy_for


@pytest.fixture
def proxy(api):
    with Proxy(api) as server:
        yield server


@pytest.fixture
def get(tmp_path, api):
    def run(proxy_url=None):
        cluster = api.cluster | {"server": f"https://{CLUSTER_NAME}", "proxy-url": proxy_url}
        return client_for(write_kubeconfig(tmp_path, cluster, {"token": "t"})).get("/")

    return run


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_proxy_url_carries_the_traffic_and_resolves_the_name(get, proxy, scheme):
    assert get(f"{scheme}://me:p%40ss@{proxy.address}") == b"{}"
    assert (proxy.asked_for, proxy.logins) == ([CLUSTER_NAME], ["me:p@ss"])


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_that_refuses_is_named_without_its_password(get, proxy, scheme):
    proxy.refuses = True

    with pytest.raises(UserError, match=f"proxy {proxy.address} from proxy-url") as refusal:
        get(f"{scheme}://me:s3cret@{proxy.address}")

    assert "s3cret" not in str(refusal.value)


def test_https_proxy_is_used_and_named_when_it_fails(get, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.address)
    assert get() == b"{}"

    proxy.refuses = True
    with pytest.raises(UserError, match=f"from HTTPS_PROXY.*add {CLUSTER_NAME} to NO_PROXY"):
        get()


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("127.0.0.1", "", False),
        ("localhost", "", False),
        ("192.0.2.7", "example.com, 192.0.2.0/24", False),
        ("api.cluster.test", ".cluster.test", False),
        ("api.cluster.test", "*", False),
        ("192.0.2.7", "198.51.100.0/24", True),
    ],
)
def test_no_proxy_is_read_as_kubectl_reads_it(monkeypatch, host, no_proxy, proxied):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)

    assert bool(proxy_for(f"https://{host}:6443", "")) is proxied


def test_a_proxy_of_another_kind_is_refused(get):
    with pytest.raises(UserError, match=r"proxy-url must be .* socks5://"):
        get("socks4://127.0.0.1:1")
