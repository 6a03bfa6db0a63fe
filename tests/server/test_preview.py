import socket

import pytest

from tests.support.builders import node, running, stuck_job

ADA = {"owner": "ada"}
OBJECTS = [
    node("a"),
    running("zebra-holder", on="a", namespace="zebra", gpus=8),
    stuck_job("old", labels=ADA),
    stuck_job("young", labels=ADA, age=60),
    stuck_job("ownerless", namespace="lab"),
    stuck_job("quiet", namespace="scratch"),
    stuck_job("elsewhere", namespace="vision"),
]
ACCESS = {"mode": "channels", "channels": {"C1": ["ml"]}, "email_domain": "example.com"}


@pytest.fixture(autouse=True)
def no_connections(monkeypatch):
    def refuse(*_):
        pytest.fail("the preview opened a connection")

    monkeypatch.setattr(socket.socket, "connect", refuse)


def line_with(said, start):
    return " ".join(said[said.index(start) :].split()).partition(". ")[0]


def test_it_shows_each_post_as_its_channel_would_see_it_and_why_the_rest_are_not_posted(run):
    rules = [
        {"namespaces": ["scratch"], "mute": True},
        {"namespaces": ["lab"], "owner": True},
        {"channel": "C1"},
    ]

    status, said = run("preview", OBJECTS, {"access": ACCESS, "alerts": {"rules": rules}})

    post = said[: said.index("Due, but")]
    assert status == 0
    assert ("C1" in post, "old" in post, "zebra" in post) == (True, True, False)
    assert "ml/young" in line_with(said, "Not waited long enough")
    assert "scratch/quiet" in line_with(said, "Muted")
    assert "lab/ownerless" in line_with(said, "Due, but with no owner")
    assert "vision/elsewhere" in line_with(said, "hides it")
    assert "1 message for 5 waiting workloads" in said


def test_an_owner_is_shown_by_the_address_that_would_be_looked_up(run):
    _, said = run("preview", OBJECTS, {"access": ACCESS, "alerts": {"rules": [{"owner": True}]}})

    assert "ada@example.com" in line_with(said, "In a direct message")
    assert "zebra" not in said


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"access": ACCESS}, "alerts.rules"),
        ({"alerts": {"rules": [{"owner": True}]}}, "access.mode"),
    ],
)
def test_a_configuration_that_could_post_nothing_is_named(run, config, named):
    status, said = run("preview", OBJECTS, config)

    assert (status, named in said) == (1, True)
