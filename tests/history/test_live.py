"""The ledger and the forecast against a real control plane."""

import json
import time
from datetime import datetime

import pytest
import yaml

from tests.alerts.test_replicas import fill_a_node, jira, outlast, replicas, submit
from tests.cli.conftest import run
from tests.slack.conftest import slack
from tests.support.builders import pod_spec
from tests.support.processes import wait_until
from whyqueued.adapters.ledger import Ledger
from whyqueued.config.history import HistoryConfig

__all__ = ["jira", "replicas", "run", "slack"]

pytestmark = pytest.mark.live

HOUR = 3600


def finish(kube, pod):
    kube.patch(pod, {"status": {"phase": "Succeeded"}}, subresource="status")


def test_two_replicas_record_each_wait_once_through_a_kill_and_a_restart(
    kube, redis_server, replicas
):
    ledger, (first, second) = Ledger(redis_server.client, HistoryConfig()), replicas

    def records():
        return ledger.submitted_between("east", 0, time.time())

    fill_a_node(kube)
    first.start()
    second.start()
    (pod,) = submit(kube, "train", 4)
    # A sweep may first find the Job before its pod is made, which is another cause.
    wait_until(
        lambda: any(s.cause == "capacity_full" for e in records() for s in e.stretches), "it"
    )
    first.stop()
    outlast(redis_server, 1)
    second.stop()
    # Nothing watches while it starts, and while another job comes and goes.
    kube.node("gpu-02")
    kube.run(pod)
    (brief,) = submit(kube, "brief", 1)
    kube.run(brief)
    finish(kube, brief)
    first.start()
    second.start()
    wait_until(lambda: len([e for e in records() if e.started]) == 3, "three starts")
    outlast(redis_server, 2)

    assert sorted(each.name for each in records()) == ["brief", "holder", "train"]
    train = next(each for each in records() if each.name == "train")
    stretches = train.wait_until(time.time())
    assert "capacity_full" in [each.cause for each in stretches]
    assert sum(each.seconds for each in stretches) == pytest.approx(train.started - train.submitted)


def test_import_history_fills_a_real_redis(run, tmp_path, redis_server):
    config, file, now = tmp_path / "config.yaml", tmp_path / "jobs.csv", round(time.time())
    settings = {"redis": {"url": redis_server.url}, "clusters": [{"name": "east"}]}
    config.write_text(yaml.safe_dump(settings))
    file.write_text(f"name,gpus,submitted,started,ended\na,8,{now - 90},{now - 60},{now - 30}\n")

    assert run("import-history", file, "--config", config)[0] == 0

    (record,) = Ledger(redis_server.client, HistoryConfig()).submitted_between("east", 0, now)
    assert (record.name, record.started) == ("a", now - 60)


# Name, GPUs, hours that it runs, and priority. The scheduler takes equals in any order.
RUNNING = [("first", 8, 3, 0), ("second", 4, 1, 0), ("third", 4, 2, 0)]
LINE = [("large", 8, 4, 50), ("half", 4, 5, 40), ("small", 2, 1, 30), ("last", 8, 1, 20)]


def _submit(kube, name, gpus, hours, priority):
    meta = {"name": f"level-{name}"}
    never = {"value": priority, "preemptionPolicy": "Never", "metadata": meta}
    kube.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"} | never)
    spec = pod_spec(gpus, priorityClassName=meta["name"])
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "ml"}}
    made = kube.create(pod | {"spec": spec})
    wait_until(lambda: kube.get("v1", "Pod", name, "ml")["status"].get("conditions"), "a verdict")
    return made


def _bound(kube):
    """Once a second has passed without a change."""
    seen, since = None, time.monotonic()
    while time.monotonic() - since < 1.5:
        pods = {
            e["metadata"]["name"] for e in kube.list("v1", "Pod", "ml") if "nodeName" in e["spec"]
        }
        seen, since = (seen, since) if pods == seen else (pods, time.monotonic())
        time.sleep(0.1)
    return seen


def test_with_exact_run_times_it_gives_the_real_order_and_times(run, tmp_path, kube, control_plane):
    hours = {name: each for name, _, each, _ in RUNNING + LINE}
    kube.node("gpu-01")
    pods = {"first": kube.run(_submit(kube, *RUNNING[0]))}
    kube.node("gpu-02")
    pods |= {each[0]: kube.run(_submit(kube, *each)) for each in RUNNING[1:]}
    pods |= {each[0]: _submit(kube, *each) for each in LINE}
    began = datetime.fromisoformat(pods["first"]["status"]["startTime"]).timestamp()
    rows = [
        f"{name},ml,{gpus},{sent},{sent},{sent + runs * HOUR}"
        for name, gpus, runs, _ in RUNNING + LINE
        for sent in (round(began) - day * 24 * HOUR for day in range(30, 60))
    ]
    file = tmp_path / "history.csv"
    file.write_text("\n".join(["name,namespace,gpus,submitted,started,ended", *rows]))

    flags = ("--kubeconfig", control_plane.kubeconfig, "--history", file, "-o", "json")
    reports = json.loads(run("list", "-n", "ml", *flags)[1])
    forecast = {
        e["workload"]["name"]: round((e["start"]["p50"] - began) / HOUR, 1) for e in reports
    }

    # The clock is the test's own: it ends each job when its hours are up.
    starts = dict.fromkeys(_bound(kube), 0)
    ends = {name: hours[name] for name in starts}
    while len(starts) < len(pods):
        now = min(ends.values())
        for name in [name for name, end in ends.items() if end == now]:
            kube.delete(pods[name])
            del ends[name]
        for name in _bound(kube) - starts.keys():
            starts[name], ends[name] = now, now + hours[name]
    assert forecast == {name: starts[name] for name, *_ in LINE}
    assert len(set(forecast.values())) > 2
