import pytest

from tests.support.builders import NOW, event, manifest, node, pod, running, stamp
from tests.views.support import H100, NLP, ask, column, live, notes, task, usage_with, watch
from whyqueued.views.filters import DAY, HOUR
from whyqueued.views.readings import Filesystem

LOW_ON_DISK = "The node was low on resource: ephemeral-storage."


def evicted(name, on, ago, namespace="nlp"):
    marked = {"type": "DisruptionTarget", "status": "True", "lastTransitionTime": stamp(ago)}
    status = {"phase": "Failed", "reason": "Evicted", "message": LOW_ON_DISK}
    return pod(name, status | {"conditions": [marked]}, nodeName=on, namespace=namespace)


def with_condition(machine, type, status, reason=""):
    condition = {"type": type, "status": status, "reason": reason, "message": "vision/secret"}
    machine["status"]["conditions"].append(condition | {"lastTransitionTime": stamp(HOUR)})
    return machine


DISKS = [
    Filesystem(("roomy",), "/", 1000, 500),
    Filesystem(("at-80",), "/", 100, 20),
    Filesystem(("at-90",), "/", 1000, 100),
    Filesystem(("frozen",), "/", 1000, 900, read_only=True),
]
NODES = [node(name) for name in ("roomy", "at-80", "at-90", "frozen", "unsampled")]
CHOSEN = {
    "": ["frozen", "at-80", "at-90", "roomy", "unsampled"],
    "over=80%": ["at-90"],
    "evicted": ["roomy"],
    "evicted 3d": ["at-80", "roomy"],
    "evicted over=80%": [],
}


@pytest.mark.parametrize(("filters", "nodes"), CHOSEN.items(), ids=CHOSEN)
def test_nodes_with_the_least_room_come_first(filters, nodes):
    snapshot = live(*NODES, evicted("new", "roomy", HOUR), evicted("old", "at-80", 2 * DAY))

    view = ask(f"disk {filters}", snapshot, usage=usage_with(filesystems=DISKS))

    assert column(view, "node") == nodes


def test_top_pods_include_daemons_and_hide_other_teams():
    logs = running(
        "logs-1", on="roomy", namespace="nlp", owner=manifest("apps/v1", "DaemonSet", "d")
    )
    snapshot = live(*NODES, logs, task("secret", "vision", "x", 1, "roomy"))
    usage = usage_with(written={("nlp", "logs-1"): 5, ("vision", "secret"): 9})

    view = ask("disk", snapshot, usage=usage, audience=NLP)

    assert [(row["project"], row["pod"], row["written"]) for row in view.rows("top_pods")] == [
        (None, "(another team's)", 9),
        ("nlp", "logs-1", 5),
    ]


def test_an_eviction_counts_once_and_outlives_its_pod_and_event():
    usage, victim = usage_with(), evicted("victim", "roomy", 2 * HOUR)
    told = event(victim, "Evicted", LOW_ON_DISK, seconds_ago=2 * HOUR)
    told["source"]["host"] = "roomy"
    watch(usage, live(*NODES, victim, told), NOW - 2 * HOUR, NOW - HOUR)

    for left in ([victim, told], [told], []):
        view = ask("disk evicted", live(*NODES, *left), usage=usage)
        assert column(view, "evictions") == [1]
        assert column(view, "cause", "evictions") == ["disk"]
    assert column(ask("disk evicted", live(*NODES, told)), "node") == ["roomy"]


FAULTS = {
    "lost devices": (node("a", healthy_gpus=6), "lost devices", 2),
    "down": (node("a", ready="Unknown"), "not Ready", 8),
    "on GKE true is bad": (
        with_condition(node("a"), "XidCriticalError", "True"),
        "XidCriticalError",
        0,
    ),
    "on EKS false is bad": (
        with_condition(node("a"), "AcceleratedHardwareReady", "False", "NvidiaXID79Error"),
        "not AcceleratedHardwareReady (NvidiaXID79Error)",
        0,
    ),
    "tainted": (
        node("a", taint="example.com/gpu-unhealthy"),
        "tainted example.com/gpu-unhealthy",
        0,
    ),
}


@pytest.mark.parametrize(("machine", "problems", "lost"), FAULTS.values(), ids=FAULTS)
def test_a_fault_and_the_gpus_it_costs(machine, problems, lost):
    view = ask("faults", live(machine))

    assert (column(view, "problems"), column(view, "gpus_lost")) == ([problems], [lost])


HEALTHY = {
    "cordoned": node("a", cordoned=True),
    "being removed": node("a", ready="False", taint="karpenter.sh/disrupted"),
    "without GPUs": node("a", gpus=0, ready="False"),
    "a good condition": with_condition(node("a"), "AcceleratedHardwareReady", "True"),
}


@pytest.mark.parametrize("machine", HEALTHY.values(), ids=HEALTHY)
def test_what_is_no_gpu_fault(machine):
    assert not ask("faults", live(machine)).rows("faults")


@pytest.mark.parametrize(("code", "problems"), [(79, ["XID 79"]), (31, [])])
def test_an_xid_in_an_event_is_a_fault_unless_a_job_caused_it(code, problems):
    machine = node("a")
    told = event(machine, "KernelLog", f"NVRM: Xid (PCI:0000:3b:00): {code}, pid=1, name=secret")

    assert column(ask("faults", live(machine, told)), "problems") == problems


def test_each_spell_of_trouble_is_kept_with_the_work_it_affected():
    usage, healthy = usage_with(), live(node("a", labels=H100))
    work = task("mine", "nlp", "a", 2, "a"), task("secret", "vision", "b", 3, "a")
    broken = live(node("a", labels=H100, healthy_gpus=7), *work)
    watch(usage, broken, NOW - 5 * HOUR, NOW - 3 * HOUR)
    watch(usage, healthy, NOW - 3 * HOUR, NOW - HOUR)
    watch(usage, broken, NOW - HOUR, NOW)

    view = ask("faults", broken, usage=usage, audience=NLP)

    assert column(view, "duration") == [HOUR - 600]
    assert column(view, "duration", "past_faults") == [2 * HOUR - 600]
    assert column(view, "affected", "past_faults") == ["nlp/mine, 1 of other teams"]
    assert "My records begin 2026-01-15 07:10 UTC" in notes(view)
    assert not ask("faults 2h", broken, usage=usage).rows("past_faults")


def test_the_journal_forgets_what_is_older_than_the_retention():
    usage = usage_with(retention=DAY)
    watch(usage, live(node("a", healthy_gpus=7)), NOW - 2 * DAY, NOW - 2 * DAY + 600)
    watch(usage, live(node("a")), NOW - 600, NOW)

    assert not ask("faults", live(node("a")), usage=usage).rows("past_faults")
