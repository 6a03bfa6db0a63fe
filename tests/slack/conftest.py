import pytest

from tests.support.slack_standin import SlackStandIn


@pytest.fixture
def slack():
    with SlackStandIn() as slack:
        slack.add_user("U1", "user-a@example.com")
        slack.add_user("U2", "user-b@example.com")
        slack.add_channel("C1")
        yield slack
