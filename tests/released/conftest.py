import time
from datetime import datetime

import pytest

from tests.released.stored import RestoredServer
from tests.support.slack_standin import SlackStandIn
from tests.tickets.servers.base import SECRET, SECRET_VARIABLE
from tests.tickets.servers.webhook import WebhookServer


class _MovedClock(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.fromtimestamp(time.time(), tz)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, SECRET)
    # The webhook's receiver refuses a signature that is not of its own time.
    monkeypatch.setattr("standardwebhooks.webhooks.datetime", _MovedClock)
    with SlackStandIn() as slack, WebhookServer() as tickets:
        yield RestoredServer(slack, tickets, monkeypatch)
