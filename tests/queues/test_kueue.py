"""Kueue's rules. No Workload here carries a message unless the test is about messages."""

import pytest

from tests.queues.kueue_objects import (
    HOST,
    KUEUE,
    RACK,
    admitted,
    condition,
    flavor,
    groups,
    kueue,
    namespace,
    queue,
    racks,
    said,
    settings,
    site,
    submitted,
    waiting,
)
from tests.support.answers import ask, causes, findings_text, fixes_text
from tests.support.builders import GPU, NOW, event, node, pending, pod, running, stamp

STRICT = {"queueingStrategy": "StrictFIFO"}
MODEL = "example.com/model"
IN_ONE_RACK = {"topologyRequest": {"required": RACK}}
BACKING_OFF = {
    "conditions": [
        condition("Evicted", True, "PodsReadyTimeout"),
        condition("Requeued", False, "PodsReadyTimeout"),
    ],
    "requeueState": {"requeueAt": stamp(-120)},
}
# Nothing stands in its way, and Kueue has yet to act.
FITS = "unknown"


def cohort(name, gpus=0, **spec):
    return kueue("Cohort", name, spec={"resourceGroups": groups({"gpu": gpus}), **spec})


def two_models(**quotas):
    return [
        *site()[1:],
        *(flavor(name, nodeLabels={MODEL: name}) for name in quotas),
        *(node(f"{name}-1", labels={MODEL: name}) for name in quotas),
        queue(flavors=quotas),
    ]


def affinity(*terms):
    required = {"nodeSelectorTerms": [{"matchExpressions": [each]} for each in terms]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def among(key, *values):
    return {"key": key, "operator": "In", "values": list(values)}


def lending(limit):
    return {"nominalQuota": 16, "lendingLimit": limit}


QUEUE_FAULTS = {
    "LocalQueue is missing": ([queue(), waiting(to="qc")], "queue_missing", "`cq`"),
    "no queue is named": ([queue(), waiting(to="")], "queue_missing", "names no queue"),
    "ClusterQueue is missing": (
        [queue(local={"clusterQueue": "gone"}), waiting()],
        "queue_missing",
        "`gone`",
    ),
    "LocalQueue is held": (
        [queue(local={"stopPolicy": "Hold"}), waiting()],
        "queue_inactive",
        "LocalQueue",
    ),
    "a drained queue outranks the eviction it caused": (
        [
            queue(stopPolicy="HoldAndDrain"),
            waiting(status={"conditions": [condition("Requeued", False, "ClusterQueueStopped")]}),
        ],
        "queue_inactive",
        "on hold",
    ),
    "an admission check is inactive": (
        [
            queue(version="v1beta1", admissionChecks=["scan"]),
            kueue("AdmissionCheck", "scan", status={"conditions": [condition("Active", False)]}),
            waiting(),
        ],
        "queue_inactive",
        "`scan`",
    ),
    "its Topology is missing": (
        [
            flavor("racked", topologyName="hall"),
            queue(
                flavors={"racked": 8},
                status={"conditions": [condition("Active", False, "TopologyNotFound")]},
            ),
            waiting(),
        ],
        "queue_inactive",
        "`hall`",
    ),
    "cohorts form a loop": (
        [
            queue(cohortName="a"),
            cohort("a", parentName="b"),
            cohort("b", parentName="a"),
            waiting(),
        ],
        "queue_inactive",
        "own parent",
    ),
    "no namespace selector admits nobody": (
        [queue(namespaceSelector=None), waiting()],
        "queue_forbidden",
        "`cq`",
    ),
    "deactivation comes before a check that was reset": (
        [
            queue(),
            waiting(
                spec={"active": False},
                status={"admissionChecks": [{"name": "budget", "state": "Pending"}]},
            ),
        ],
        "workload_deactivated",
        "spec.active",
    ),
    "backing off": ([queue(), waiting(status=BACKING_OFF)], "workload_deactivated", "in 2 m"),
    "reactivated and never requeued": (
        [queue(), waiting(status={"conditions": [condition("Requeued", False, "Deactivated")]})],
        "workload_deactivated",
        "submit it again",
    ),
}

QUOTA = {
    "exactly what is left": ([queue(), admitted("a", 4), waiting(gpus=4)], FITS, "go in now"),
    "one more than is left": (
        [queue(), admitted("a", 4), waiting(gpus=5)],
        "queue_quota_full",
        "4 of its 8 left",
    ),
    "a finished Workload holds nothing": (
        [queue(), admitted("a", 8, conditions=[condition("Finished", True)]), waiting()],
        FITS,
        "go in now",
    ),
    "pods that are done give their part back": (
        [
            queue(),
            admitted("a", 8, status={"reclaimablePods": [{"name": "main", "count": 1}]}),
            waiting(),
        ],
        FITS,
        "go in now",
    ),
    "the status counts work that was not read": (
        [
            queue(
                status={
                    "flavorsReservation": [
                        {"name": "gpu", "resources": [{"name": GPU, "total": 8}]}
                    ]
                }
            ),
            waiting(),
        ],
        "queue_quota_full",
        "uses 8",
    ),
    "limits stand in for requests": (
        [queue(), waiting(replicas=3, container={"resources": {"limits": {GPU: 4}}})],
        "queue_quota_too_small",
        "12 GPUs",
    ),
    "CPU can be what runs out": (
        [queue(), waiting(cpu=9001)],
        "queue_quota_too_small",
        "9,001 CPUs",
    ),
    "partial admission takes fewer pods": (
        [queue(), waiting(replicas=12, pods={"minCount": 8})],
        FITS,
        "go in now",
    ),
    "excluded resources need no quota": (
        [
            queue(),
            settings(resources={"excludeResourcePrefixes": ["rdma/"]}),
            waiting(resource="rdma/hca"),
        ],
        FITS,
        "go in now",
    ),
    "transformed resources are charged as their outputs": (
        [
            queue(),
            settings(
                resources={
                    "transformations": [
                        {"input": "x.io/pair", "strategy": "Replace", "outputs": {GPU: "2"}}
                    ]
                }
            ),
            waiting(resource="x.io/pair", gpus=5),
        ],
        "queue_quota_too_small",
        "10 GPUs",
    ),
    "it borrows idle quota": (
        [
            queue(cohortName="all"),
            queue("other", 16, cohortName="all"),
            waiting(replicas=3, gpus=8),
        ],
        FITS,
        "go in now",
    ),
    "v1beta1 names the cohort differently": (
        [
            queue(version="v1beta1", cohort="all"),
            queue("other", 16, version="v1beta1", cohort="all"),
            waiting(replicas=3, gpus=8),
        ],
        FITS,
        "go in now",
    ),
    "a lending limit lowers the ceiling": (
        [
            queue(cohortName="all"),
            queue("other", lending(4), cohortName="all"),
            waiting(replicas=2, gpus=8),
        ],
        "queue_quota_too_small",
        "lends 4 at most",
    ),
    "a lending limit keeps quota for its owner": (
        [
            queue(gpus=lending(8), cohortName="all"),
            queue("other", 0, cohortName="all"),
            admitted("a", 8, to="other"),
            waiting(gpus=8),
        ],
        FITS,
        "go in now",
    ),
    "the lender uses its own quota": (
        [
            queue(gpus=0, cohortName="all"),
            queue("other", cohortName="all"),
            admitted("a", 8, to="other"),
            waiting(),
        ],
        "queue_quota_full",
        "`other` uses 8 of its own 8. Running there: `ml/a`",
    ),
    "quota on a cohort's parent is reached": (
        [
            queue(gpus=0, cohortName="team"),
            cohort("team", parentName="firm"),
            cohort("firm", 8),
            waiting(gpus=8),
        ],
        FITS,
        "go in now",
    ),
    "a cohort's borrowing limit binds its queues": (
        [
            queue(gpus=0, cohortName="team"),
            cohort("team", {"nominalQuota": 0, "borrowingLimit": 4}, parentName="firm"),
            cohort("firm", 8),
            waiting(gpus=8),
        ],
        "queue_quota_too_small",
        "allows 4 at most",
    ),
    "it would evict lower priority": (
        [
            queue(preemption={"withinClusterQueue": "LowerPriority"}),
            admitted("low", 4),
            admitted("high", 4, priority=9),
            waiting(gpus=4, priority=5),
        ],
        "queue_quota_full",
        "would evict `ml/low` (4 GPUs).",
    ),
}

ORDER = {
    "BestEffortFIFO lets it overtake": (
        [queue(), admitted("a", 4), waiting("big", gpus=8, age=200), waiting()],
        FITS,
        "go in now",
    ),
    "StrictFIFO does not": (
        [queue(**STRICT), admitted("a", 4), waiting("big", gpus=8, age=200), waiting()],
        "queue_head_of_line",
        "`ml/big`",
    ),
    "a head that can never fit blocks too": (
        [queue(**STRICT), waiting("big", 9, age=200), waiting()],
        "queue_head_of_line",
        "can never fit",
    ),
    "priority comes before age": (
        [queue(**STRICT), waiting("big", 9, age=200), waiting(priority=1)],
        FITS,
        "go in now",
    ),
    "a stale shortage does not hide the newer head": (
        [
            queue(**STRICT),
            waiting("urgent", 9, priority=5, age=1),
            waiting(status=said("insufficient unused quota for cpu in flavor gpu, 1 more needed")),
        ],
        "queue_head_of_line",
        "higher priority",
    ),
    "a head that backs off does not block": (
        [queue(**STRICT), waiting("big", 9, age=200, status=BACKING_OFF), waiting()],
        FITS,
        "go in now",
    ),
    "nor does one from a forbidden namespace": (
        [
            queue(
                namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "ml"}}, **STRICT
            ),
            namespace("guests"),
            kueue("LocalQueue", "cq", "guests", spec={"clusterQueue": "cq"}),
            waiting("big", 9, age=200, namespace="guests"),
            waiting(),
        ],
        FITS,
        "go in now",
    ),
    "a pods-ready eviction restarts its age": (
        [
            queue(**STRICT),
            waiting("big", 9, age=100),
            waiting(age=900, status={"conditions": BACKING_OFF["conditions"][:1]}),
        ],
        "queue_head_of_line",
        "`ml/big`",
    ),
    "those ahead take what is free": (
        [queue(), waiting("first", gpus=8, age=200), waiting()],
        "queue_head_of_line",
        "`ml/first`",
    ),
    "its own shortage leads, even behind a head": (
        [queue(**STRICT), admitted("a", 8), waiting("big", gpus=8, age=200), waiting()],
        "queue_quota_full",
        "also waits behind",
    ),
    "a blocked head keeps quota from borrowers": (
        [
            queue(gpus=0, cohortName="all"),
            queue("other", cohortName="all", **STRICT),
            admitted("a", 4, to="other"),
            waiting("big", to="other", gpus=8, age=200),
            waiting(),
        ],
        "queue_head_of_line",
        "`ml/big` (8 GPUs) of queue `other`",
    ),
    "but not from a queue within its own": (
        [
            queue(gpus=1, cohortName="all"),
            queue("other", cohortName="all", **STRICT),
            admitted("a", 4, to="other"),
            waiting("big", to="other", gpus=8, age=200),
            waiting(),
        ],
        FITS,
        "go in now",
    ),
    "fair sharing puts the lighter user first": (
        [
            queue(admissionScope={"admissionMode": "UsageBasedAdmissionFairSharing"}),
            kueue(
                "LocalQueue",
                "heavy",
                "ml",
                spec={"clusterQueue": "cq"},
                status={
                    "fairSharing": {"admissionFairSharingStatus": {"consumedResources": {GPU: 5}}}
                },
            ),
            waiting("light", gpus=8, age=1),
            waiting(to="heavy", priority=9),
        ],
        "queue_head_of_line",
        "`ml/light`",
    ),
    "v1beta1 blocks on readiness by default": (
        [
            queue(),
            settings("v1beta1", waitForPodsReady={"enable": True}),
            admitted("slow", 1, on=None),
            waiting(),
        ],
        "queue_head_of_line",
        "`ml/slow`",
    ),
    "v1beta2 does not": (
        [queue(), settings(waitForPodsReady={}), admitted("slow", 1, on=None), waiting()],
        FITS,
        "go in now",
    ),
    "without the configuration, a peer's message shows the block": (
        [
            queue(),
            admitted("slow", 1, on=None),
            waiting("peer", age=200, status=said("", "WaitingForPodsReady")),
            waiting(),
        ],
        "queue_head_of_line",
        "`ml/slow`",
    ),
}

NO_WORKLOAD = {
    "Kueue is silent": ([queue(), submitted()], "not_picked_up", "may be down"),
    "the integration is off": (
        [queue(), settings(integrations={"frameworks": ["pod"]}), submitted()],
        "not_picked_up",
        "`integrations`",
    ),
    "its priority class is missing": (
        [
            queue(),
            kueue("WorkloadPriorityClass", "high", value=9),
            submitted(labels={f"{KUEUE}/priority-class": "hihg"}),
        ],
        "reference_missing",
        "`hihg`",
    ),
    "Workloads were left out of the dump": (
        [queue(), submitted(replicas=9)],
        "queue_quota_too_small",
        "9 GPUs",
    ),
    "its pod group is incomplete": (
        [
            queue(),
            pod(
                "train",
                {"phase": "Pending"},
                labels={f"{KUEUE}/queue-name": "cq", f"{KUEUE}/pod-group-name": "trio"},
                annotations={f"{KUEUE}/pod-group-total-count": "3"},
                schedulingGates=[{"name": f"{KUEUE}/admission"}],
            ),
        ],
        "gang_incomplete",
        "3 pods, and has 1",
    ),
}

ON_A_PLAIN_SITE = QUEUE_FAULTS | QUOTA | ORDER | NO_WORKLOAD

FLAVORS = {
    "the second flavor has room": (
        [two_models(a=8, b=8), admitted("x", 8, using="a"), waiting()],
        FITS,
        "go in now",
    ),
    "one flavor must serve all its pods": (
        [two_models(a=8, b=8), waiting(replicas=12)],
        "queue_quota_too_small",
        "Flavor `b` allows at most 8",
    ),
    "a full flavor is nearer than a small one": (
        [two_models(a=2, b=8), admitted("x", 8, using="b"), waiting(gpus=4)],
        "queue_quota_full",
        "flavor `b`",
    ),
    "its selector ties it to the full flavor": (
        [two_models(a=8, b=8), admitted("x", 8, using="b"), waiting(nodeSelector={MODEL: "b"})],
        "queue_quota_full",
        f"Flavor `a` has `{MODEL}=a`",
    ),
    "no flavor has the model": (
        [two_models(a=8, b=8), waiting(affinity=affinity(among(MODEL, "c")))],
        "queue_flavor_mismatch",
        f"`{MODEL}=c`",
    ),
    "keys that no flavor has are not compared": (
        [two_models(a=8), waiting(affinity=affinity(among(MODEL, "c"), among(HOST, "a-1")))],
        FITS,
        "go in now",
    ),
    "a flavor tolerates its own taint": (
        [
            site()[1:],
            flavor(
                nodeTaints=[{"key": "spot"}], tolerations=[{"key": "spot", "operator": "Exists"}]
            ),
            queue(),
            waiting(),
        ],
        FITS,
        "go in now",
    ),
}

TOPOLOGY = {
    "a rack has room": (
        [racks(1, 2), queue(gpus=99), waiting(replicas=2, gpus=8, pods=IN_ONE_RACK)],
        FITS,
        "go in now",
    ),
    "no rack is large enough": (
        [racks(2, 2), queue(gpus=99), waiting(replicas=3, gpus=8, pods=IN_ONE_RACK)],
        "queue_topology",
        "large enough for more than 2",
    ),
    "a preferred rack may be left": (
        [
            racks(2, 2),
            queue(gpus=99),
            waiting(replicas=3, gpus=8, pods={"topologyRequest": {"preferred": RACK}}),
        ],
        FITS,
        "go in now",
    ),
    "fragmentation holds it before admission": (
        [racks(2), queue(gpus=99), running(on="a1"), running(on="a2"), waiting(gpus=8)],
        "queue_topology",
        "none has room for one of its pods",
    ),
    "each slice needs one rack": (
        [
            racks(3, 1),
            queue(gpus=99),
            waiting(
                replicas=4,
                gpus=8,
                pods={
                    "topologyRequest": {
                        "unconstrained": True,
                        "podSetSliceRequiredTopology": RACK,
                        "podSetSliceSize": 2,
                    }
                },
            ),
        ],
        "queue_topology",
        "Every 2 pods",
    ),
    "room is promised to admitted work": (
        [
            racks(1),
            queue(gpus=99),
            admitted(
                "early",
                8,
                on=None,
                assignment={
                    "topologyAssignment": {
                        "levels": [HOST],
                        "domains": [{"values": ["a1"], "count": 1}],
                    }
                },
            ),
            waiting(pods=IN_ONE_RACK),
        ],
        "queue_topology",
        "none has room for one of its pods",
    ),
    "nodes that lack a level's label are ignored": (
        [racks(2, levels=("x.io/block", RACK)), queue(), waiting(pods=IN_ONE_RACK)],
        "queue_topology",
        "`x.io/block`",
    ),
    "the topology has no such level": (
        [racks(2), queue(), waiting(pods={"topologyRequest": {"required": "x.io/row"}})],
        "queue_topology",
        "`x.io/row`",
    ),
}

CASES = {name: ([site(), *objects], *rest) for name, (objects, *rest) in ON_A_PLAIN_SITE.items()}
CASES |= FLAVORS | TOPOLOGY


@pytest.mark.parametrize(("objects", "cause", "mention"), CASES.values(), ids=CASES)
def test_main_cause(objects, cause, mention):
    answer = ask("train", *objects)

    assert answer.cause == cause
    assert mention in findings_text(answer)


def test_pod_sets_add_up():
    owner, workload = waiting(gpus=5)
    (first,) = workload["spec"]["podSets"]
    workload["spec"]["podSets"].append(first | {"name": "second"})

    answer = ask("train", site(), queue(), owner, workload)

    assert causes(answer) == ["queue_quota_too_small"]
    assert "10 GPUs" in answer.summary


def test_a_leader_and_its_workers_share_a_rack():
    together = {"topologyRequest": {"required": RACK, "podSetGroupName": "group"}}
    owner, workload = waiting(replicas=2, gpus=8, pods=together)
    (workers,) = workload["spec"]["podSets"]
    workload["spec"]["podSets"].append(workers | {"name": "leader", "count": 1})

    assert ask("train", racks(2, 2), queue(gpus=99), owner, workload).cause == "queue_topology"
    assert ask("train", racks(3, 1), queue(gpus=99), owner, workload).cause == FITS


MESSAGES = {
    "LocalQueue cq doesn't exist": "queue_missing",
    "ClusterQueue cq is inactive": "queue_inactive",
    "workload namespace doesn't match ClusterQueue selector": "queue_forbidden",
    "Workload no longer fits after processing another workload": "queue_head_of_line",
    "untolerated taint {a b NoSchedule} in flavor x": "queue_flavor_mismatch",
    "resource foo unavailable in ClusterQueue": "queue_quota_too_small",
    'topology "hall" allows to fit only 1 out of 2 pod(s)': "queue_topology",
    "flavor a doesn't match node affinity, insufficient quota for cpu in flavor b, "
    "insufficient unused quota for cpu in flavor c, 1 more needed": "queue_quota_full",
}


@pytest.mark.parametrize(("message", "cause"), MESSAGES.items())
def test_message_decides_when_the_queues_cannot_be_read(message, cause):
    answer = ask("train", site(), waiting(status=said(message)))

    assert (answer.stage, answer.cause) == ("admission", cause)
    assert "ClusterQueue" in [each.kind for each in answer.unread]
    assert not answer.fixes


def test_it_says_so_when_the_message_and_the_numbers_disagree():
    answer = ask(
        "train", site(), queue(), waiting(status=said("insufficient unused quota for cpu"))
    )

    assert (answer.cause, answer.verdict) == ("queue_quota_full", "unknown")
    assert "out of date" in findings_text(answer)
    assert not answer.fixes


def test_the_line_gives_position_quota_and_room():
    answer = ask(
        "train",
        site(),
        queue(),
        admitted("a", 6),
        waiting("urgent", gpus=8, priority=1, age=1),
        waiting("old", gpus=8, age=500),
        waiting("asleep", gpus=8, age=900, spec={"active": False}),
        waiting(gpus=4),
        waiting("late", gpus=8, age=2),
    )

    assert (answer.line["position"], answer.line["length"]) == (3, 4)
    assert [each["ref"]["name"] for each in answer.line["ahead"]] == ["urgent", "old"]
    assert (answer.remaining_quota, answer.schedulable_replicas) == (2, 6)


def test_a_time_limit_on_the_holder_bounds_the_wait():
    holder = admitted("a", 8, spec={"maximumExecutionTimeSeconds": 600})

    start = ask("train", site(), queue(), holder, waiting()).start

    assert (start.basis, start.latest) == ("time_limits", NOW - 60 + 600)


def test_the_flavor_decides_which_nodes_count():
    answer = ask("train", two_models(a=8), admitted("x", 8, using="a"), waiting())

    assert answer.schedulable_replicas == 8


def test_a_foreign_gate_outlasts_admission():
    owner, workload = admitted("train", 1, on=None)
    gated = pod("train-0", {"phase": "Pending"}, owner=owner, schedulingGates=[{"name": "x.io/g"}])

    assert causes(ask("train", site(), queue(), owner, workload, gated)) == ["scheduling_gated"]


@pytest.mark.parametrize(
    ("taint", "cause"), [(None, "preemption_in_progress"), ("a=b", "taint_not_tolerated")]
)
def test_an_admitted_preemptor_waits_for_its_victims_pods(taint, cause):
    owner, workload = admitted("train", 8, on=None)
    message = f"Preempted to accommodate a workload (UID: {workload['metadata']['uid']})"
    victim = waiting(
        "low", gpus=8, status={"conditions": [condition("Evicted", True, "Preempted", message)]}
    )
    ending = running("low-0", on="n1", gpus=8, owner=victim[0])
    ending["metadata"]["deletionTimestamp"] = stamp(-300)
    objects = [flavor(), node("n1", taint=taint), queue(), owner, workload, victim, ending]
    objects.append(pending("train-0", gpus=8, owner=owner))

    answer = ask("train", objects)

    assert (answer.stage, answer.cause) == ("scheduling", cause)
    assert "Kueue evicted it" in " ".join(ask("low", objects).facts)


def test_a_missing_priority_class_is_known_from_the_event_alone():
    work = submitted(labels={f"{KUEUE}/priority-class": "high"})
    complaint = event(work, "WorkloadPriorityClassNotFound", 'class "high" not found')

    answer = ask("train", site(), queue(), work, complaint)

    assert (answer.cause, answer.verdict) == ("reference_missing", "change_job")


@pytest.mark.parametrize("text", ["", "- a list", "waitForPodsReady: 7", "a: [", "~"])
def test_a_configuration_that_makes_no_sense_is_left_aside(text):
    broken = settings()
    broken["data"] = {"controller_manager_config.yaml": text}

    assert (
        ask("train", site(), queue(), broken, waiting(replicas=9)).cause == "queue_quota_too_small"
    )


def test_priority_is_offered_only_where_it_gets_the_job_in():
    high = kueue("WorkloadPriorityClass", "high", value=9)
    behind = [queue(**STRICT), waiting("big", 9, age=200), waiting()]
    full = [admitted("a", 8), waiting(gpus=8)]
    evicting = queue(preemption={"withinClusterQueue": "LowerPriority"})

    assert "priority class `high`" in fixes_text(ask("train", site(), high, behind))
    assert "priority class `high`" in fixes_text(ask("train", site(1), high, evicting, full))
    assert "priority class" not in fixes_text(ask("train", site(), high, queue(), full))
