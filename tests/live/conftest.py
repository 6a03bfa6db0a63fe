import pytest

from tests.support.faulty_proxy import FaultyProxy
from whyqueued.config.clusters import ClusterConfig
from whyqueued.kube.client import connect
from whyqueued.kube.live import LiveCluster
from whyqueued.kube.watch import Timing

QUICK = Timing(watch=2, overdue=5, poll=1.5, retry=0.2)


@pytest.fixture
def proxy(control_plane):
    with FaultyProxy(control_plane) as proxy:
        yield proxy


@pytest.fixture
def proxied(control_plane, proxy):
    """An administrator's kubeconfig that goes through the proxy."""
    return control_plane.kubeconfig_for("admin", url=proxy.url)


@pytest.fixture
def follow():
    started = []

    def start(kubeconfig, timing=QUICK, wait=True, **config):
        live = LiveCluster(connect(ClusterConfig(kubeconfig=kubeconfig, **config)), timing)
        started.append(live)
        live.start()
        assert not wait or live.wait_ready(90)
        return live

    yield start
    for live in started:
        live.stop()
