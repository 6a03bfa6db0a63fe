"""The queries, against a real Prometheus holding series shaped like the exporters'."""

import math
import socket

import pytest

from tests.support.builders import NOW, node
from tests.support.prometheus_server import PrometheusServer
from tests.views.support import ask, column, keyed, live, notes, task
from whyqueued.access.audience import EVERYTHING
from whyqueued.adapters.prometheus import Prometheus
from whyqueued.config.prometheus import PrometheusConfig
from whyqueued.config.root import Config
from whyqueued.config.secret import Secret
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.errors import UserError
from whyqueued.services.explain import Explainer, FixedSource
from whyqueued.services.usage.connect import usage_of
from whyqueued.views.filters import DAY, HOUR, Window

pytestmark = pytest.mark.live

UTIL, ENGINE = "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
XID, CPU = "DCGM_FI_DEV_XID_ERRORS", "container_cpu_usage_seconds_total"
BLANK = 9223372036854775794
GIB = 1 << 30
ODD_CLUSTER = 'far"} or up{a="\\'
LAST_HOUR = Window(NOW - HOUR, NOW)


def series(name, value, *, since=HOUR + 600, every=30, cluster="main", **labels):
    """`value` is a number, or a function of the seconds ago that gives `None` for no sample."""
    for ago in range(0, since, every):
        if (found := value(ago) if callable(value) else value) is not None:
            yield {"__name__": name, "cluster": cluster, **labels}, NOW - ago, found


def gpu(name, pod, value, index=0, **more):
    card = {"gpu": str(index), "UUID": f"GPU-{pod}-{index}", "modelName": "NVIDIA H100"}
    work = {"pod": pod, "namespace": "ml", "container": "main"}
    return series(name, value, **card | {"Hostname": "a"} | work | more)


def utilisation_series():
    exporter = {"pod": "dcgm-exporter-x", "namespace": "gpu-operator"}

    def relabelled(pod, value, **labels):
        return series(UTIL, value, gpu="0", UUID=f"GPU-{pod}", hostname="b", **exporter | labels)

    yield gpu(UTIL, "honoured", 80)
    yield gpu(UTIL, "honoured", 40, index=1)
    yield gpu(ENGINE, "honoured", 0.1)
    yield relabelled("exported", 30, exported_pod="exported", exported_namespace="ml")
    yield relabelled("legacy", 20, pod_name="legacy", pod_namespace="ml")
    yield relabelled("unallocated", 0)
    yield gpu(UTIL, "mig", 0, GPU_I_ID="3", GPU_I_PROFILE="1g.10gb")
    yield gpu(ENGINE, "mig", 0.7, GPU_I_ID="3", GPU_I_PROFILE="1g.10gb")
    yield gpu(UTIL, "mig-unprofiled", 0, GPU_I_ID="4", GPU_I_PROFILE="1g.10gb")
    yield gpu(UTIL, "spoilt", lambda ago: (math.nan, 90, BLANK, math.inf)[ago // 30 % 4])
    yield gpu(UTIL, "all-nan", math.nan)
    yield gpu(UTIL, "either", lambda ago: 100 if ago < HOUR / 2 else math.nan)
    yield gpu(ENGINE, "either", 0.5)
    yield gpu(UTIL, "gappy", lambda ago: None if 600 < ago < 3000 else 100)
    yield gpu(UTIL, "idle", 0)
    yield gpu(UTIL, "honoured", 5, cluster=ODD_CLUSTER)
    # Busy for the last 10 of 30 days; of the 20 before, 10 were idle and 10 were not scraped.
    month = {0: 90, 1: None, 2: 0}
    yield gpu(UTIL, "month", lambda ago: month[ago // (10 * DAY)], since=30 * DAY, every=2 * HOUR)
    for scraper in ("kubelet", "cadvisor"):
        for container in ("main", "", "POD"):
            pod = {"job": scraper, "namespace": "ml", "pod": "honoured", "container": container}
            yield series(CPU, lambda ago: (DAY - ago) * 0.5, **pod)
            yield series("container_fs_usage_bytes", 70 * GIB, since=60, **pod)


def node_series():
    def disk(instance, mountpoint, size, available, read_only=0):
        where = {"instance": instance, "mountpoint": mountpoint, "fstype": "ext4", "since": 60}
        yield series("node_filesystem_size_bytes", size * GIB, **where)
        yield series("node_filesystem_avail_bytes", available * GIB, **where)
        yield series("node_filesystem_readonly", read_only, **where)

    yield series("node_uname_info", 1, since=60, instance="10.0.0.1:9100", nodename="a")
    yield from disk("10.0.0.1:9100", "/", 2, 0, read_only=1)
    yield from disk("10.0.0.1:9100", "/var/lib/kubelet", 100, 10)
    yield from disk("b.internal:9100", "/", 100, 60)
    yield from disk("b.internal:9100", "/boot", 1, 0)
    for index, code in enumerate([lambda ago: 79 if ago < 900 else None, 48, 0]):
        yield gpu(XID, "honoured", code, index)
        yield gpu("DCGM_FI_DEV_FB_USED", "honoured", 1000, index)
    yield gpu(XID, "honoured", lambda ago: 31 if ago < 900 else 0, 3)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with PrometheusServer(tmp_path_factory.mktemp("prometheus")) as started:
        started.write(each for part in (*utilisation_series(), *node_series()) for each in part)
        yield started


@pytest.fixture
def settings(server):
    return PrometheusConfig(url=server.url, cluster_label="cluster", timeout="60s")


@pytest.fixture
def usage(settings):
    return usage_of(Config(prometheus=settings))


def sampled_cluster():
    names = ("honoured", "idle", "all-nan", "month")
    tasks = (task(name, "ml", "user-a", 2, "a", hours=40 * 24) for name in names)
    return live(node("a"), node("b"), node("c"), *tasks)


MEANS = {
    "the mean of its GPUs, by GPU_UTIL where there is one": ("honoured", 0.6),
    "labels that Prometheus renamed": ("exported", 0.3),
    "labels of an old exporter": ("legacy", 0.2),
    "a MIG slice's false zero is ignored": ("mig", 0.7),
    "a MIG slice without profiling is unknown": ("mig-unprofiled", None),
    "NaN, infinity and blanks are skipped": ("spoilt", 0.9),
    "only NaN is unknown": ("all-nan", None),
    "half an hour of each metric": ("either", 0.75),
    "a gap is not idleness": ("gappy", 1.0),
    "a true zero": ("idle", 0.0),
}


@pytest.mark.parametrize(("pod", "mean"), MEANS.values(), ids=MEANS)
def test_gpu_utilisation(settings, pod, mean):
    found = Prometheus(settings).utilisation("main", LAST_HOUR).gpu

    assert found.get(("ml", pod)) == (mean and pytest.approx(mean, abs=0.005))


def test_a_container_scraped_twice_counts_once(settings):
    found = Prometheus(settings).utilisation("main", LAST_HOUR).cpu

    assert found == {("ml", "honoured"): pytest.approx(0.5)}


def test_a_cluster_name_stays_a_name(settings):
    found = Prometheus(settings).utilisation(ODD_CLUSTER, LAST_HOUR).gpu

    assert found == {("ml", "honoured"): pytest.approx(0.05)}


@pytest.mark.parametrize(("words", "mean"), [("30d", 0.45), ("7d", 0.9), ("400d", 0.45)])
def test_long_ranges_average_over_what_was_sampled(usage, words, mean):
    month = keyed(ask(f"tasks {words}", sampled_cluster(), usage=usage), "name")["month"]

    assert month["gpu_utilization"] == pytest.approx(mean, abs=0.03)


def test_a_range_without_samples_says_so(usage):
    view = ask("tasks 2025-12-30", sampled_cluster(), usage=usage)

    assert set(column(view, "gpu_utilization")) == {None}
    assert "no GPU samples from 2025-12-30 00:00 UTC to 2025-12-31 00:00 UTC" in notes(view)


def test_views_and_insights_agree(usage):
    snapshot = sampled_cluster()

    tasks = keyed(ask("tasks", snapshot, usage=usage), "name")
    insights = usage.read_insights(snapshot)

    assert next(iter(tasks)) == "idle"
    assert [tasks[name]["idle"] for name in ("idle", "honoured", "all-nan")] == [True, False, None]
    assert tasks["honoured"]["gpu_utilization"] == insights.gpu_utilization["ml", "honoured"]
    assert column(ask("pools", snapshot, usage=usage), "gpu_utilization") == [pytest.approx(0.5)]


def test_the_evidence_shows_the_utilisation_of_the_tasks_view(usage):
    snapshot = sampled_cluster()
    explainer = Explainer([FixedSource(snapshot)], Config(), usage.read_insights)

    related = explainer.explain(Query("idle"), EVERYTHING).evidence[4].data["tasks"]

    tasks = ask("tasks", snapshot, usage=usage).rows("tasks")
    assert {each["ref"]["name"]: each.get("gpu_utilization") for each in related} == {
        each["name"]: each["gpu_utilization"] for each in tasks
    }


def test_disks_are_those_that_pods_write_to(usage):
    view = ask("disk", sampled_cluster(), usage=usage)

    assert [(row["node"], row["writable"]) for row in view.rows("disks")] == [
        ("a", 10 * GIB),
        ("b", 60 * GIB),
        ("c", None),
    ]
    assert column(view, "written", "top_pods") == [70 * GIB]
    assert "no disk samples for 1 node" in notes(view)


def test_only_a_new_hardware_xid_is_a_fault(usage):
    view = ask("faults", sampled_cluster(), usage=usage)

    assert column(view, "problems") == ["XID 79 on GPU 0"]
    assert column(view, "xid", "last_xids") == [48, 31]


def test_clusters_that_share_a_prometheus_are_never_mixed(server):
    shared = Prometheus(PrometheusConfig(url=server.url), clusters=2)

    with pytest.raises(UserError, match="cluster_label"):
        shared.utilisation("main", LAST_HOUR)


def test_a_wrong_path_is_named_without_the_address(server):
    with pytest.raises(UserError, match=r"^Prometheus answered HTTP 404$"):
        Prometheus(PrometheusConfig(url=f"{server.url}/wrong")).check()


def test_an_outage_is_unknown_and_then_passes(server, usage):
    snapshot = sampled_cluster()
    server.stop()
    try:
        insights, pools = usage.read_insights(snapshot), ask("pools", snapshot, usage=usage)
        disks = ask("disk over=80%", snapshot, usage=usage)
    finally:
        server.start()

    assert insights.utilization_unknown == "Prometheus could not be reached"
    assert (column(pools, "gpus.used"), column(pools, "gpu_utilization")) == ([8], [None])
    assert "Utilisation is —: Prometheus could not be reached" in notes(pools)
    assert "Disk space is —: Prometheus could not be reached" in notes(disks)
    assert usage.read_insights(snapshot, afresh=True).gpu_utilization["ml", "idle"] == 0
    assert usage.check()


def test_a_server_that_never_answers_is_asked_once_with_the_token(tmp_path):
    (tmp_path / "token").write_text("local-token\n")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url, token = f"http://127.0.0.1:{silent.getsockname()[1]}", Secret(file=f"{tmp_path}/token")
        usage = usage_of(Config(prometheus=PrometheusConfig(url=url, token=token, timeout="0.2s")))

        reasons = {usage.read_insights(sampled_cluster()).utilization_unknown for _ in range(3)}

        silent.setblocking(False)
        with silent.accept()[0] as asked:
            assert b"Authorization: Bearer local-token\r\n" in asked.recv(65536)
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert reasons == {"Prometheus did not answer within 0.2s"}
