"""What someone sees in Slack follows the real API server's RBAC."""

import pytest

from tests.e2e.scene import MARKER, WAITS, serving, stuck_job
from tests.support.processes import free_port
from tests.support.slack_standin import text_of

pytestmark = pytest.mark.live

LIST_PODS = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]


def test_each_person_sees_the_namespaces_whose_pods_they_may_list(
    tmp_path, slack, kube, config, control_plane
):
    stuck_job(kube)
    slack.add_user("U3", "user-c@example.com")
    slack.add_user("U4", "user-d@example.com")
    slack.add_user("U5", "user-a@example.org")
    binding = kube.grant("oidc:user-a", LIST_PODS, "nlp")
    kube.grant("oidc:user-b", LIST_PODS, MARKER)
    kube.grant({"kind": "Group", "name": "on-call"}, LIST_PODS)
    kube.grant("oidc:user-d", [LIST_PODS[0] | {"verbs": ["get"]}], "nlp")
    kube.grant("last", LIST_PODS)
    kube.wait_for_right("last", "list", "pods")
    kube.wait_for_right("oidc:user-b", "list", "pods", MARKER)
    down = control_plane.kubeconfig_for("user-a", url=f"https://127.0.0.1:{free_port()}")
    config["clusters"].append({"name": "west", "kubeconfig": down})
    config["access"] = {
        "mode": "person",
        "username": "oidc:{local}",
        "email_domain": "example.com",
        "people": {"user-c@example.com": {"groups": ["on-call"]}},
        "channels": {"C1": ["nlp"]},
        "recheck_after": "1h",
    }

    with serving(tmp_path, slack, config):
        admin, owner, other, unbound, namesake = (
            slack.command("llama-ft", user).reply() for user in ("U3", "U1", "U2", "U4", "U5")
        )
        assert f"{MARKER}-holder" in text_of(admin)
        assert WAITS in text_of(owner)
        assert MARKER not in str(owner)
        assert text_of(other) == text_of(slack.command("okapi", "U2").reply()).replace(
            "okapi", "llama-ft"
        )
        assert "could not check your access with `west`" in text_of(other)
        assert "`oidc:user-d`, who may not list pods" in text_of(unbound)
        assert "cannot tell who you are" in text_of(namesake)

        slack.click(admin, "Share to channel", user="U3")
        (post,) = slack.wait_for(lambda: slack.messages("C1"))
        assert MARKER not in str(post)
        assert WAITS in text_of(slack.click(post, "Show details", user="U1").reply())
        assert WAITS not in text_of(slack.click(post, "Show details", user="U2").reply())

        kube.delete(binding)
        kube.wait_for_right("oidc:user-a", "list", "pods", "nlp", allowed=False)
        assert "may not list pods" in text_of(slack.click(owner, "Download bundle").reply())
        assert "may not list pods" in text_of(slack.command("llama-ft").reply())
        assert slack.files == {}
