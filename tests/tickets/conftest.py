import pytest

from tests.tickets.servers.base import SECRET, SECRET_VARIABLE
from tests.tickets.servers.github import GitHubServer
from tests.tickets.servers.jira import JiraCloudServer, JiraDataCenterServer
from tests.tickets.servers.webhook import WebhookServer
from tests.tickets.servers.zendesk import ZendeskServer
from whyqueued.adapters.tickets.base import Draft

SERVERS = {
    server.settings["system"]: server
    for server in (
        GitHubServer,
        JiraCloudServer,
        JiraDataCenterServer,
        WebhookServer,
        ZendeskServer,
    )
}
BUNDLE = b"PK\x03\x04" + bytes(range(256))
JIRAS = ("jira-cloud", "jira-data-center")


def only(*systems):
    return pytest.mark.parametrize("server", systems, indirect=True)


def draft(**changes):
    usual = {
        "key": "whyqueued-1",
        "created": 1_800_000_000,
        "title": "team-a/train is still queued",
        "body": "## Status\n\n**Waiting** on `gpu-03`.\n\n- one\n- two",
        "filename": "train.zip",
        "bundle": BUNDLE,
    }
    return Draft(**usual | changes)


@pytest.fixture(params=SERVERS)
def server(request, monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, SECRET)
    with SERVERS[request.param]() as running:
        yield running
