import pytest
import yaml

from tests.deploy.generate import MEND, PLAIN, rules
from tests.support.chart import rights
from whyqueued.config.clusters import ClusterConfig
from whyqueued.kube.client import KubeError, connect
from whyqueued.kube.reviews import may_list_pods


def test_both_files_grant_exactly_the_kinds_that_are_read():
    _, role, _ = from_chart = rights()

    assert role["rules"] == rules(), MEND
    assert list(yaml.safe_load_all(PLAIN.read_text())) == from_chart, MEND


def test_nothing_can_be_changed_and_no_secret_read():
    _, role, _ = yaml.safe_load_all(PLAIN.read_text())

    assert "*" not in str(role["rules"])
    for rule in role["rules"]:
        reviews = rule["resources"] == ["subjectaccessreviews"]
        assert set(rule["verbs"]) <= ({"create"} if reviews else {"get", "list", "watch"})
        assert not [name for name in rule["resources"] if name == "secrets" or "/" in name]
        assert "configmaps" not in rule["resources"] or rule["resourceNames"]


@pytest.mark.live
def test_the_service_account_may_ask_about_people_but_not_read_their_settings(
    service_account_kubeconfig,
):
    client = connect(ClusterConfig(kubeconfig=service_account_kubeconfig))

    assert may_list_pods(client, "anyone", ["system:masters"], None)
    for path in ("secrets", "configmaps", "namespaces/default/configmaps/kube-root-ca.crt"):
        with pytest.raises(KubeError, match="403"):
            client.get(f"/api/v1/{path}")
