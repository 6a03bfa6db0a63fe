import pytest

from tests.alerts.workplace import Workplace
from tests.support.slack_standin import SlackStandIn


@pytest.fixture
def slack():
    with SlackStandIn() as running:
        yield running


@pytest.fixture
def work(slack, monkeypatch):
    return Workplace(slack, monkeypatch)
