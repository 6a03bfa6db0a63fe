import pytest

from tests.live.objects import client_for, may, pod, pod_names
from tests.support.processes import wait_until
from whyqueued.kube import listing
from whyqueued.kube.listing import read_cluster
from whyqueued.kube.reviews import may_list_pods
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod
from whyqueued.model.records import ConfigMap

pytestmark = pytest.mark.live


def reasons(snapshot):
    return {each.kind: each.reason for each in snapshot.unread}


def test_every_page_is_read_and_nothing_is_written(kube, proxy, proxied, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    kube.node("a")
    for name in "abcde":
        kube.create(pod(name))

    snapshot = read_cluster(client_for(proxied, name="east", region="eu"))

    assert (snapshot.cluster, snapshot.region, snapshot.unread) == ("east", "eu", ())
    assert pod_names(snapshot) == set("abcde")
    assert list(snapshot.nodes) == ["a"]
    assert sum("/v1/pods?" in path for _, path in proxy.requests) == 3
    assert {method for method, _ in proxy.requests} == {"GET"}


def test_a_list_whose_next_page_expired_starts_again(kube, proxy, proxied, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    for name in "abc":
        kube.create(pod(name))
    proxy.refuse("pods?limit=2&continue=ey", 410, times=1)

    snapshot = read_cluster(client_for(proxied))

    assert (pod_names(snapshot), snapshot.unread) == (set("abc"), ())
    assert sum("/v1/pods?" in path for _, path in proxy.requests) == 4


def test_throttling_is_waited_out(kube, proxy, proxied):
    kube.create(pod("a"))
    proxy.refuse("/v1/pods", 429, times=1)

    assert pod_names(read_cluster(client_for(proxied))) == {"a"}


def test_one_failing_kind_is_unread_and_the_rest_is_read(kube, proxy, proxied):
    kube.create(pod("a"))
    proxy.refuse("/v1/nodes", 500)

    snapshot = read_cluster(client_for(proxied))

    assert pod_names(snapshot) == {"a"}
    assert list(reasons(snapshot)) == ["Node"]
    assert "500" in reasons(snapshot)["Node"]


def test_someone_confined_to_a_namespace_gets_it_and_is_told_what_is_missing(control_plane, kube):
    kube.node("a")
    kube.create(pod("mine", "team-a"))
    kube.create(pod("theirs", "team-b"))
    kube.grant("user-a", may("list"), "team-a")
    kube.wait_for_right("user-a", "list", "pods", "team-a")
    plain = client_for(control_plane.kubeconfig_for("user-a"))
    at_home = client_for(control_plane.kubeconfig_for("user-a", namespace="team-a"))

    for snapshot in (read_cluster(plain, ["team-a", "team-b"]), read_cluster(at_home)):
        assert pod_names(snapshot) == {"mine"}
        assert not snapshot.knows(Pod)
        assert not snapshot.knows(Node)
        assert "in every namespace" in reasons(snapshot)["Pod"]
        assert "403" in reasons(snapshot)["Node"]


def test_config_maps_are_asked_for_by_name_only(kube, proxy, proxied):
    for name in ("cluster-autoscaler-status", "passwords"):
        metadata = {"name": name, "namespace": "kube-system"}
        kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})

    snapshot = read_cluster(client_for(proxied))

    assert [each.name for each in snapshot.all(ConfigMap)] == ["cluster-autoscaler-status"]
    assert not [path for _, path in proxy.requests if "configmaps?" in path]


def test_a_review_counts_the_rights_of_a_user_and_of_their_groups(control_plane, kube):
    kube.grant({"kind": "Group", "name": "on-call"}, may("list"))
    kube.grant("someone", may("list"), "team-a")
    kube.wait_for_right("someone", "list", "pods", "team-a")
    client = client_for(control_plane.kubeconfig)

    assert may_list_pods(client, "someone", [], "team-a")
    assert not may_list_pods(client, "someone", [], "team-b")
    assert not may_list_pods(client, "someone", [], None)
    wait_until(lambda: may_list_pods(client, "someone", ["on-call"], None), "the group's right")
