import pytest
import yaml

from tests.e2e.scene import WAITS, ask_until, serving, stuck_job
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


def test_a_sound_set_up_passes(doctor, kube, config, redis_server):
    kube.namespace("nlp")

    status, lines = doctor(config | {"redis": {"url": redis_server.url}})

    assert {tuple(line.split()[:2]) for line in lines} == {
        ("ok", part) for part in ("config", "cluster", "names", "redis", "slack")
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


PEOPLE = {
    "bound": ({"username": "oidc:{email}"}, "ok", "such as oidc:ada@example.com"),
    "without the prefix": ({}, "warn", "no binding for the 2 people tried: ada@example.com,"),
    "through a group": ({"groups": ["readers"]}, "ok", "through groups"),
    "a group hides the typo": (
        {"username": "odic:{email}", "groups": ["readers"]},
        "warn",
        "Only groups give access",
    ),
    "one person's own": (
        {"username": "oidc:{email}", "people": {"U2": {"username": "bob"}}},
        "warn",
        "access.people.U2.username, bob, matches no binding",
    ),
}


@pytest.mark.parametrize(("access", "level", "said"), PEOPLE.values(), ids=PEOPLE)
def test_user_names_are_tried_on_the_authoriser(doctor, slack, kube, config, access, level, said):
    slack.users.clear()
    slack.add_user("U1", "ada@example.com")
    slack.add_user("U2", "bob@example.com")
    kube.namespace("nlp")
    group = "rbac.authorization.k8s.io"
    meta = {"name": "pod-reader", "namespace": "nlp"}
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}
    kube.create({"apiVersion": f"{group}/v1", "kind": "Role", "metadata": meta, "rules": [rule]})
    kube.create(
        {
            "apiVersion": f"{group}/v1",
            "kind": "RoleBinding",
            "metadata": meta,
            "roleRef": {"apiGroup": group, "kind": "Role", "name": meta["name"]},
            "subjects": [
                {"kind": "User", "name": "oidc:ada@example.com"},
                {"kind": "Group", "name": "readers"},
            ],
        }
    )

    _, lines = doctor(config | {"access": {"mode": "person", **access}})

    first = next(line for line in lines if line.split()[1] == "people")
    assert first.startswith(level)
    assert said in first


def test_init_then_doctor_then_serve_with_only_the_channel_filled_in(
    tmp_path, slack, kube, service_account_kubeconfig, doctor, capsys
):
    stuck_job(kube)
    assert main(["init", "--kubeconfig", service_account_kubeconfig]) == 0
    draft = capsys.readouterr().out

    status, lines = doctor(yaml.safe_load(draft))
    assert status != 0
    assert [line for line in lines if line.startswith("fail") and "CHANNELID" in line]

    # `doctor` and `serving` add only where the Slack stand-in is.
    config = yaml.safe_load(draft.replace("CHANNELID", "C1"))
    status, lines = doctor(config)
    assert status == 0
    assert [line.split()[1] for line in lines if not line.startswith("ok")] == ["redis"]
    with serving(tmp_path, slack, config):
        assert "user-a" in ask_until(slack, "llama-ft", WAITS)
