"""KAI, coscheduling, YuniKorn and Kubernetes' own gangs, as their sources describe them."""

import pytest

from tests.support.answers import ask, causes, findings_text, fixes_text
from tests.support.builders import GPU, event, manifest, node, pending, pod, running, stuck_job

NODES = [node("n1"), node("n2")]
SIG = "scheduling.x-k8s.io/v1alpha1"


def kai_queue(name="q", quota=-1, limit=-1, **spec):
    spec["resources"] = {"gpu": {"quota": quota, "limit": limit}}
    return manifest("scheduling.run.ai/v2", "Queue", name, None, spec=spec)


def kai(name="train", replicas=1, *, to="q", on=None, reason=None, **spec):
    spec |= {"schedulerName": "kai-scheduler", "annotations": {"pod-group-name": name}}
    pods = [
        running(f"{name}-{n}", on=on, **spec)
        if on
        else pending(f"{name}-{n}" if n else name, **spec)
        for n in range(replicas)
    ]
    attempts = [
        {"type": "UnschedulableOnNodePool", "reasons": [{"reason": reason, "message": "no"}]}
    ]
    group = manifest(
        "scheduling.run.ai/v2alpha2",
        "PodGroup",
        name,
        spec={"minMember": replicas, "queue": to},
        status={"schedulingConditions": attempts if reason else []},
    )
    return [group, *pods]


def labelled(replicas, minimum, **spec):
    objects = stuck_job("train", replicas, **spec)
    for each in objects[1:]:
        each["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = "team"
    return [*objects, manifest(SIG, "PodGroup", "team", spec={"minMember": minimum})]


def yunikorn(reason=None, rejection=None, **spec):
    refused = [{"type": "PodScheduled", "status": "False", "reason": reason}] if reason else []
    made = pod(
        "train",
        {"phase": "Pending", "conditions": refused},
        schedulerName="yunikorn",
        labels={"queue": "root.ml"},
        **spec,
    )
    return [made, event(made, "TaskRejected", rejection)] if rejection else [made]


CASES = {
    "KAI: the queue is missing": ([kai_queue(), kai(to="p")], "queue_missing", "`p`"),
    "KAI: by its word, without queues": (
        [kai(reason="QueueDoesNotExist")],
        "queue_missing",
        "KAI says",
    ),
    "KAI: a parent's limit is used up": (
        [
            [
                kai_queue("lab", limit=8),
                kai_queue(parentQueue="lab"),
                kai_queue("b", parentQueue="lab"),
            ],
            kai("a", to="b", on="n1", gpus=8),
            kai(),
        ],
        "queue_quota_full",
        "queue `lab`",
    ),
    "KAI: the gang exceeds the limit": (
        [kai_queue(limit=4), kai(replicas=2, gpus=4, reason="OverLimit")],
        "queue_quota_too_small",
        "allows 4",
    ),
    "KAI: work that may not be interrupted stays within the quota": (
        [kai_queue(quota=8), kai("a", on="n1", gpus=8), kai(reason="NonPreemptibleOverQuota")],
        "queue_quota_full",
        "may not be interrupted",
    ),
    "KAI: the nodes explain the rest": (
        [kai_queue(), kai(gpus=16, reason="PodSchedulingErrors")],
        "larger_than_any_node",
        "16 GPUs",
    ),
    "coscheduling: only some fit": ([labelled(3, 3, gpus=8)], "gang_incomplete", "only 2"),
    "coscheduling: the job makes too few pods": (
        [labelled(2, 3)],
        "gang_incomplete",
        "3 pods, and has 2",
    ),
    "coscheduling: the ElasticQuota is used up": (
        [
            labelled(2, 2),
            running("a", on="n1", gpus=3),
            manifest(SIG, "ElasticQuota", "share", spec={"max": {GPU: 4}}),
        ],
        "queue_quota_full",
        "`ml/a`",
    ),
    "coscheduling: by its word, without the quota": (
        [pending("train", "rejected in PreFilter because ElasticQuota ml is more than Max")],
        "queue_quota_full",
        "more than Max",
    ),
    "an ElasticQuota does not bind the default scheduler": (
        [pending("train", gpus=16), manifest(SIG, "ElasticQuota", "share", spec={"max": {GPU: 4}})],
        "larger_than_any_node",
        "16 GPUs",
    ),
    "YuniKorn: skipped means quota": (
        [yunikorn("SchedulingSkipped")],
        "queue_quota_full",
        "`root.ml`",
    ),
    "YuniKorn: unschedulable means nodes": (
        [yunikorn("Unschedulable", gpus=16)],
        "larger_than_any_node",
        "16 GPUs",
    ),
    "YuniKorn: rejected": (
        [yunikorn(rejection="application rejected: no placement rule matched")],
        "queue_missing",
        "no placement rule",
    ),
    "Kubernetes: its own PodGroup": (
        [
            stuck_job("train", 3, gpus=8, schedulingGroup={"podGroupName": "team"}),
            manifest(
                "scheduling.k8s.io/v1alpha2",
                "PodGroup",
                "team",
                spec={"schedulingPolicy": {"gang": {"minCount": 3}}},
            ),
        ],
        "gang_incomplete",
        "only 2",
    ),
}


@pytest.mark.parametrize(("objects", "cause", "mention"), CASES.values(), ids=CASES)
def test_main_cause(objects, cause, mention):
    answer = ask("train", NODES, *objects)

    assert answer.cause == cause
    assert mention in findings_text(answer)


def test_ending_a_holder_frees_the_kai_queue():
    limited = kai_queue(limit=8) | {"status": {"allocated": {GPU: 8}}}

    answer = ask("train", NODES, limited, kai("a", on="n1", gpus=8), kai())

    assert "`ml/a-0`" in fixes_text(answer)


def test_no_fix_is_simulated_for_a_quota_known_by_word_alone():
    assert not ask("train", NODES, yunikorn("SchedulingSkipped", gpus=2)).fixes


@pytest.mark.parametrize(("held", "over"), [("0.5", False), ("0.6", True)])
def test_fractions_count_against_a_kai_limit(held, over):
    def share(fraction, name, **more):
        objects = kai(name, gpus=0, **more)
        for each in (each for each in objects if each["kind"] == "Pod"):
            each["metadata"]["annotations"] |= {"gpu-fraction": fraction}
        return objects

    answer = ask(
        "train", NODES, kai_queue(limit=1), share(held, "a", on="n1"), share("0.5", "train")
    )

    assert ("queue_quota_full" in causes(answer)) == over
