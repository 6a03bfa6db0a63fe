"""A followed cluster recovers by itself, and says so while it is behind."""

import gc
import time
import weakref

import pytest

from tests.live.objects import client_for, goes_stale, may, pod, pod_names, shows
from tests.support.control_plane import ControlPlane
from tests.support.processes import wait_until
from whyqueued.errors import UserError
from whyqueued.kube.live import LiveCluster
from whyqueued.kube.watch import Timing
from whyqueued.model.admission import PriorityClass
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Pod

pytestmark = pytest.mark.live


def pod_lists(proxy):
    return sum("/v1/pods?limit" in path for _, path in proxy.requests)


def test_changes_arrive_by_watch_and_leave_earlier_snapshots_alone(kube, proxy, proxied, follow):
    kube.node("a")
    first = kube.create(pod("first"))
    live = follow(proxied, Timing())
    before = shows(live, "first")

    second = pod("second")
    second["spec"]["nodeName"] = "a"
    kube.run(kube.create(second))
    kube.delete(first)

    shows(live, "second")
    wait_until(lambda: [p.phase for p in live.snapshot().nodes["a"].pods] == ["Running"])
    assert pod_names(before) == {"first"}
    assert live.snapshot().now > before.now
    assert pod_lists(proxy) == 1


def test_a_replaced_snapshot_is_freed_without_waiting_for_pythons_collector(
    control_plane, kube, follow, request
):
    live = follow(control_plane.kubeconfig, Timing(release=0))
    gc.disable()
    request.addfinalizer(gc.enable)
    old = live.snapshot()
    cached_on_snapshot(lambda snapshot: snapshot)(old)
    watched = weakref.ref(old)
    del old

    kube.create(pod("new"))

    wait_until(lambda: watched() is None)


def test_an_odd_object_is_unread_until_it_is_gone(control_plane, kube, follow):
    live = follow(control_plane.kubeconfig)
    metadata = {"name": "odd", "namespace": "team-a"}
    # The API server takes any year, and year 0 is before the calendar that Python knows.
    odd = pod("odd") | {"metadata": metadata, "status": {"startTime": "0000-01-01T00:00:00Z"}}

    kube.create(odd)
    kube.create(pod("fine"))
    wait_until(lambda: [each.ref.name for each in live.snapshot().unread] == ["odd"])
    assert shows(live, "fine").knows(Pod)

    kube.delete(odd)
    wait_until(lambda: live.snapshot().unread == ())


def test_a_watch_too_old_to_resume_is_replaced_by_a_list(kube, proxy, proxied, follow):
    kube.create(pod("kept"))
    gone = kube.create(pod("gone"))
    proxy.refuse("pods?watch", 500)
    live = follow(proxied)
    kept = goes_stale(live).get(Pod, "kept", "team-a")
    kube.delete(gone)
    kube.create(pod("new"))

    proxy.refuse("pods?watch", 410, times=1)

    assert shows(live, "kept", "new").get(Pod, "kept", "team-a") is kept
    assert pod_lists(proxy) == 2


def test_a_throttled_watch_is_stale_and_then_catches_up(kube, proxy, proxied, follow):
    proxy.refuse("pods?watch", 429)
    live = follow(proxied)
    kube.create(pod("new"))

    assert pod_names(goes_stale(live)) == set()
    proxy.allow("pods?watch")

    shows(live, "new")
    assert pod_lists(proxy) == 1


def test_a_silent_watch_is_noticed_and_replaced(kube, proxy, proxied, follow):
    live = follow(proxied, Timing(watch=1, overdue=2, retry=0.2))
    proxy.flowing.clear()
    silenced = time.time()
    kube.create(pod("new"))

    snapshot = goes_stale(live)
    assert snapshot.stale_since < silenced + 1
    assert pod_names(snapshot) == set()
    proxy.flowing.set()

    shows(live, "new")


def test_a_rotated_token_is_picked_up(control_plane, kube, follow, tmp_path):
    def account(name):
        metadata = {"name": name, "namespace": "tools"}
        created = kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        kube.grant({"kind": "ServiceAccount", **metadata}, may("list", "watch"))
        kube.wait_for_right(f"system:serviceaccount:tools:{name}", "watch", "pods")
        (tmp_path / "token").write_text(kube.token("tools", name) + "\n")
        return created

    old = account("old")
    credentials = {"tokenFile": str(tmp_path / "token")}
    live = follow(control_plane.kubeconfig_for("bot", credentials=credentials))
    kube.delete(old)
    goes_stale(live)
    kube.create(pod("new"))

    account("new")

    shows(live, "new")


def test_a_token_file_caught_empty_does_not_leave_the_client_anonymous(control_plane, tmp_path):
    token = tmp_path / "token"
    token.write_text("expired")
    client = client_for(control_plane.kubeconfig_for("bot", credentials={"tokenFile": str(token)}))

    token.write_text("")
    with pytest.raises(UserError, match=r"token file .* is empty"):
        client.get("/api/v1/nodes")
    token.write_text(control_plane.tokens["admin"])

    assert b"NodeList" in client.get("/api/v1/nodes")


def test_what_may_no_longer_be_read_is_dropped_until_it_may_again(control_plane, kube, follow):
    kube.node("a")
    kube.create(pod("mine", "team-a"))
    kube.create(pod("theirs", "team-b"))
    kube.grant("user-b", may("list"), "team-a")
    kube.grant("user-b", may("list", "watch", resources=["nodes"]))
    everywhere = kube.grant("user-b", may("list", "watch"))
    live = follow(control_plane.kubeconfig_for("user-b"), namespaces=("team-a",))
    assert shows(live, "mine", "theirs").knows(Pod)

    kube.delete(everywhere)
    assert not shows(live, "mine").knows(Pod)
    assert live.snapshot().knows(Node)
    kube.create(pod("polled", "team-a"))
    shows(live, "mine", "polled")

    kube.grant("user-b", may("list", "watch"))
    assert shows(live, "mine", "polled", "theirs").knows(Pod)


def test_a_kind_that_may_be_listed_but_not_watched_is_polled(control_plane, kube, follow):
    kube.grant("user-c", may("list"))
    kube.wait_for_right("user-c", "list", "pods")
    live = follow(control_plane.kubeconfig_for("user-c"))

    kube.create(pod("new"))

    assert shows(live, "new").knows(Pod)


def test_one_broken_kind_does_not_hold_up_the_start(kube, proxy, proxied, follow):
    kube.create(pod("a"))
    proxy.refuse("/v1/nodes", 500)

    live = follow(proxied)

    assert not shows(live, "a").knows(Node)
    proxy.allow("/v1/nodes")
    wait_until(lambda: live.snapshot().unread == ())


def test_a_kind_that_stays_broken_is_unread_and_the_rest_current(kube, proxy, proxied, follow):
    live = follow(proxied)
    assert list(live.snapshot().all(PriorityClass))

    proxy.refuse("/priorityclasses", 500)
    wait_until(lambda: not live.snapshot().knows(PriorityClass))
    kube.create(pod("new"))
    assert not list(shows(live, "new").all(PriorityClass))

    proxy.allow("/priorityclasses")
    wait_until(lambda: list(live.snapshot().all(PriorityClass)) and not live.snapshot().unread)


def test_a_cluster_is_loading_until_its_first_snapshot(control_plane):
    live = LiveCluster(client_for(control_plane.kubeconfig))
    assert live.loading
    assert "still being loaded" in refusal_of(live)

    live.start()
    wait_until(lambda: not live.loading)
    live.stop()

    assert live.ready


def test_one_of_two_api_servers_goes_down_and_comes_back(control_plane, kube, follow, tmp_path):
    with ControlPlane(tmp_path, scheduler=False, controllers=False) as flaky:
        flaky.api.create(pod("before"))
        east, west = follow(control_plane.kubeconfig), follow(flaky.kubeconfig)

        flaky.apiserver.stop()
        assert pod_names(goes_stale(west)) == {"before"}
        kube.create(pod("meanwhile"))
        shows(east, "meanwhile")
        late = follow(flaky.kubeconfig, wait=False, name="west")
        wait_until(lambda: "cannot be reached" in refusal_of(late))
        assert "west" in refusal_of(late)
        assert not late.loading

        flaky.apiserver.start()
        flaky.api.create(pod("after"))
        shows(west, "before", "after")
        assert late.wait_ready(90)
        shows(late, "before", "after")


def refusal_of(live):
    with pytest.raises(UserError) as refusal:
        live.snapshot()
    return str(refusal.value)
