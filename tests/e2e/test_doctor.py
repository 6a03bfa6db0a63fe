import pytest

from tests.support.bot_process import BotProcess
from tests.support.processes import free_port
from whyqueued.cli.main import main

pytestmark = pytest.mark.live


@pytest.fixture
def doctor(tmp_path, slack, capsys):
    def run(config):
        status = main(["doctor", "--config", str(BotProcess(tmp_path, slack, config).config_path)])
        return status, capsys.readouterr().out.splitlines()

    return run


def test_a_sound_set_up_passes(doctor, config, redis_server):
    config["access"]["mode"] = "person"

    status, lines = doctor(config | {"redis": {"url": redis_server.url}})

    assert {tuple(line.split()[:2]) for line in lines} == {
        ("ok", part) for part in ("config", "cluster", "redis", "slack")
    }
    assert status == 0


def test_every_fault_is_reported_with_its_remedy(doctor, slack, control_plane):
    slack.scopes.remove("files:write")
    slack.fail("apps.connections.open", "invalid_auth")
    nowhere = f"127.0.0.1:{free_port()}"
    clusters = [
        {"name": "east", "kubeconfig": control_plane.kubeconfig_for("user-a")},
        {
            "name": "west",
            "kubeconfig": control_plane.kubeconfig_for("admin", url=f"https://{nowhere}"),
        },
    ]

    status, lines = doctor({"clusters": clusters, "redis": {"url": f"redis://{nowhere}"}})

    failures = [line for line in lines if line.startswith("fail")]
    remedies = [
        "Set access.mode",
        "Apply deploy/rbac.yaml",
        "Check the address",
        "Check redis.url",
        "Add the scope files:write",
        "connections:write",
    ]
    assert all(remedy in line for remedy, line in zip(remedies, failures, strict=True)), failures
    assert status != 0


def test_a_channel_that_the_bot_cannot_post_to_is_flagged(doctor, slack, config):
    slack.add_channel("C2", member=False)
    config["access"]["channels"] |= {"C2": ["nlp"], "C404": ["nlp"]}

    _, lines = doctor(config | {"alerts": {"rules": [{"channel": "C2"}]}})

    said = "\n".join(lines)
    assert "Cannot see channel C404" in said
    assert "Invite the bot to C2" in said


@pytest.mark.parametrize(
    ("method", "said"),
    [("auth.test", "slack.bot_token"), ("apps.connections.open", "slack.app_token")],
)
def test_serve_stops_on_a_token_that_slack_refuses(tmp_path, slack, config, method, said):
    slack.fail(method, "invalid_auth")

    with pytest.raises(RuntimeError, match=f"Slack refused {said}"):
        BotProcess(tmp_path, slack, config).start()
