import pytest

from tests.slack.conftest import slack

__all__ = ["slack"]


@pytest.fixture
def config(service_account_kubeconfig):
    """The server logs in with exactly the rights that the Helm chart grants."""
    return {
        "clusters": [
            {"name": "east", "region": "eu-west", "kubeconfig": service_account_kubeconfig}
        ],
        "access": {"mode": "channels", "channels": {"C1": ["nlp"]}},
        "slack": {"requests_per_minute": 10_000},
    }
