"""Real servers as fixtures, and a wall between the tests and this machine's credentials."""

import os

import pytest

from tests.support.chart import install_rights
from tests.support.control_plane import ControlPlane
from tests.support.redis_server import RedisServer

_AMBIENT = ("KUBE", "SLACK_", "JIRA_", "ZENDESK_", "REDIS_", "PROMETHEUS_", "HELM_", "WHYQUEUED_")


def pytest_configure():
    # Before collection, so that not even an import can read them.
    for name in list(os.environ):
        if name.startswith(_AMBIENT) and not name.startswith("WHYQUEUED_TEST_"):
            del os.environ[name]
    os.environ["KUBECONFIG"] = os.devnull


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    """Shared by the whole run. A test that stops a part of it should start a ControlPlane."""
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture
def kube(control_plane):
    """The shared control plane's API; what the test creates is removed afterwards."""
    yield control_plane.api
    control_plane.api.reset()


@pytest.fixture
def service_account_kubeconfig(control_plane, kube):
    """Logs in to the shared control plane with exactly the rights that the Helm chart grants."""
    return install_rights(control_plane)


@pytest.fixture
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server
