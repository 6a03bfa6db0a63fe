"""Drafts and fixes go through quota, order and nodes together."""

import pytest

from tests.queues.kueue_objects import (
    KUEUE,
    RACK,
    admitted,
    flavor,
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
from tests.support.answers import ask, causes, check, explainer_for, findings_text, fixes_text
from tests.support.builders import job, node, pending, running
from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.errors import UserError


def test_a_draft_that_fits_quota_and_nodes_starts():
    answer = check(submitted(gpus=4), site(), queue(), admitted("a", 4))

    assert answer.cause == "none"
    assert answer.remaining_quota == 4


def test_a_draft_joins_the_end_of_the_line():
    line = [queue(queueingStrategy="StrictFIFO"), waiting("big", 9, age=0)]

    answer = check(submitted(age=9999), site(), line)

    assert answer.cause == "queue_head_of_line"
    assert (answer.line["position"], answer.line["length"]) == (2, 2)


def test_a_draft_of_higher_priority_goes_first():
    line = [queue(queueingStrategy="StrictFIFO"), waiting("big", 9)]
    draft = submitted(labels={f"{KUEUE}/priority-class": "high"})

    answer = check(draft, site(), line, kueue("WorkloadPriorityClass", "high", value=1))

    assert answer.cause == "none"


def test_a_draft_without_a_label_uses_the_default_queue():
    assert check(job("train", 9), site(), queue("default")).cause == "queue_quota_too_small"
    assert check(job("train", 9), site(), queue("other")).cause == "none"


def test_a_draft_in_a_namespace_that_kueue_ignores_stays_suspended():
    managed = settings(managedJobsNamespaceSelector={"matchLabels": {"kueue": "on"}})

    answer = check(submitted(), site(), queue(), managed)

    assert answer.cause == "not_picked_up"
    assert "`kueue=on`" in findings_text(answer)


def test_a_draft_that_passes_the_queue_must_still_fit_the_flavors_nodes():
    nodes = [node("h100", 4, labels={"model": "h100"}), node("other", 8)]
    objects = [namespace(), flavor(nodeLabels={"model": "h100"}), queue(), nodes]

    answer = check(submitted(gpus=8), objects)

    assert answer.stage == "scheduling"
    assert answer.schedulable_replicas == 0


def test_a_draft_asks_for_topology_by_annotation():
    draft = submitted(replicas=2, gpus=8)
    draft["spec"]["template"]["metadata"]["annotations"] = {
        f"{KUEUE}/podset-required-topology": RACK
    }

    answer = check(draft, racks(1, 1), queue(gpus=16))

    assert causes(answer) == ["queue_topology"]
    assert "Prefer one" in fixes_text(answer)


def test_a_draft_is_told_of_admission_checks():
    checked = queue(admissionChecksStrategy={"admissionChecks": [{"name": "budget"}]})

    assert "`budget`" in " ".join(check(submitted(), site(), checked).facts)


def test_more_quota_is_no_fix_when_no_node_has_room():
    objects = [queue(), admitted("a", 8), waiting(gpus=8)]

    def raises_quota_alone(answer):
        return any("Raise the quota" in f.summary and len(f.steps) < 2 for f in answer.fixes)

    assert raises_quota_alone(ask("train", site(2), objects))
    assert not raises_quota_alone(ask("train", site(2), running(on="n2", gpus=8), objects))


def test_ending_a_holder_is_no_fix_when_the_job_ahead_would_take_its_quota():
    objects = [
        site(),
        queue(),
        admitted("a", 8),
        waiting("ahead", gpus=8, age=200),
        waiting(gpus=8),
    ]

    endings = [each.summary for each in ask("train", objects).fixes if "`ml/a`" in each.summary]

    assert endings
    assert all("`ml/ahead`" in each for each in endings)


def test_another_queue_is_offered_only_if_it_has_room():
    objects = [site(), queue(), queue("spare"), admitted("a", 8), waiting(gpus=8)]

    assert "queue `spare`" in fixes_text(ask("train", objects))
    assert "queue `spare`" not in fixes_text(
        ask("train", objects, admitted("b", 8, to="spare", on="n2"))
    )


def _stop_steps(answer):
    steps = (step for fix in answer.fixes if fix.simulated for step in fix.steps)
    return [each for each in steps if each.kind == "stop"]


def test_jobs_are_not_stopped_together_if_a_small_one_takes_what_the_first_frees():
    line = [site(), queue(), admitted("a", 4), admitted("b", 4), waiting(gpus=8)]
    small = waiting("small", gpus=4, age=50)

    def stopped(*more):
        steps = _stop_steps(ask("train", *line, *more))
        return [{ref.name for ref in each.targets} for each in steps]

    assert {"a", "b"} in stopped()
    assert {"a", "b"} not in stopped(small)


def test_work_that_waits_is_deleted_before_work_that_runs():
    line = [site(), queue(), admitted("a", 8), waiting("ahead", gpus=8, age=900), waiting(gpus=8)]

    (step,) = _stop_steps(ask("train", *line))

    assert [each.split()[2] for each in step.commands] == ["job.batch/ahead", "job.batch/a"]


def _holder_without_a_node(*more):
    """It has all of its queue's quota, and the free GPUs are spread over two nodes."""
    priorities = [kueue("WorkloadPriorityClass", n, value=v) for n, v in (("low", 0), ("high", 9))]
    labels = {f"{KUEUE}/priority-class": "low"}
    owner, workload = admitted("train", 8, on=None, labels=labels)
    own = pending("train-0", gpus=8, owner=owner)
    taken = [running(f"other-{name}", on=name, gpus=4) for name in ("n1", "n2")]
    return ask("train", site(2), priorities, queue(), owner, workload, own, taken, *more)


def test_resubmitting_is_no_fix_if_another_job_takes_the_quota_in_between():
    def resubmits(answer):
        return [each.summary for each in answer.fixes if each.simulated and each.patch]

    refused = said("insufficient unused quota for nvidia.com/gpu in flavor gpu")

    assert resubmits(_holder_without_a_node())
    assert not resubmits(_holder_without_a_node(waiting("next", gpus=8, status=refused)))


def test_a_job_that_kueue_has_not_tried_yet_cannot_count_on_that_lead():
    refused = said("insufficient unused quota for nvidia.com/gpu in flavor gpu")
    queues = [queue(name, 4, cohortName="lab") for name in ("cq", "other")]
    older = waiting("older", gpus=8, age=900, status=refused, to="other")
    holders = [admitted("a", 4), admitted("b", 4, to="other")]
    objects = [site(), queues, holders, older, waiting(gpus=8)]

    stopped = [{ref.name for ref in each.targets} for each in _stop_steps(ask("train", objects))]

    assert {"a", "b"} not in stopped


@pytest.mark.parametrize(("rival_age", "wins"), [(99, True), (100, False)])
def test_a_tie_with_another_queue_is_counted_as_lost(rival_age, wins):
    queues = [queue(name, 4, cohortName="lab") for name in ("cq", "other")]
    rival = waiting("rival", gpus=8, age=rival_age, to="other")
    objects = [site(), queues, admitted("a", 8), rival, waiting(gpus=8, age=100)]

    stopped = [{ref.name for ref in each.targets} for each in _stop_steps(ask("train", objects))]

    assert ({"a"} in stopped) == wins


def test_a_split_after_a_cut_names_the_cut_too():
    """Cut to 4 GPUs, it would lose the one node with that many to the job ahead."""
    taken = [running(f"other-{n}", on=f"n{n}", gpus=7 if n > 1 else 4) for n in range(1, 6)]
    objects = [site(5), queue(gpus=4), taken, pending("rival", gpus=4), waiting(gpus=8)]

    splits = [each.summary for each in ask("train", objects).fixes if "1 × 4" in each.summary]

    assert splits
    assert all("4 GPUs per pod instead of 8" in each for each in splits)


def test_a_draft_without_a_queue_is_told_that_none_was_checked():
    def warned(draft, *objects):
        return "names no queue" in check(draft, site(), *objects).when

    assert warned(job("new", gpus=4), queue())
    assert not warned(submitted(gpus=4), queue())
    assert not warned(job("new", gpus=4), queue(namespace="other"))


def test_a_shapes_queue_is_looked_for_in_the_namespaces_that_the_asker_sees():
    local = kueue("LocalQueue", "cq", "other", spec={"clusterQueue": "cq"})
    explainer = explainer_for(site(), namespace("other"), queue(), local, admitted("a", 8))
    shape, team = ["1x4", "queue=cq"], Audience(grants=frozenset({"ml", "empty"}))

    assert explainer.check_shape(shape, team).cause == "queue_quota_full"
    with pytest.raises(UserError, match="`ml` and `other`"):
        explainer.check_shape(shape, EVERYTHING)


def test_quota_that_a_siblings_head_keeps_is_named_though_another_flavor_is_tried_last():
    def two_flavors(name, first, **more):
        return queue(name, flavors={"gpu": first, "spare": 0}, cohortName="lab", **more)

    queues = [two_flavors("cq", 0), two_flavors("other", 8, queueingStrategy="StrictFIFO")]
    sibling = [admitted("a", 4, to="other"), waiting("head", gpus=8, to="other", priority=9)]

    answer = ask("train", site(), flavor("spare"), queues, sibling, waiting(gpus=4))

    assert causes(answer) == ["queue_head_of_line"]
    assert "`ml/head`" in answer.summary
