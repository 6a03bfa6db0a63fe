"""Lets a corrected template take effect."""

from collections.abc import Iterator

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.simulation.changes import with_deleted
from whyqueued.diagnosis.workloads import kubectl
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.outdated_pods import outdated_pod
from whyqueued.diagnosis.workloads.workload import PodSet, from_template
from whyqueued.model.findings import Fact
from whyqueued.model.records import Ref


class ReplacePod(Fact, frozen=True):
    pod: Ref


def new_template(trial: Trial) -> Iterator[Trial]:
    outdated = outdated_pod(trial.case.workload)
    if outdated is None:
        return

    def renewed(case: Case, pod_set: PodSet) -> PodSet:
        made = pod_set.written and from_template(
            case.snapshot, case.workload.namespace, pod_set.written, case.policy
        )
        waiting = tuple(pod for pod in pod_set.waiting if pod.ref != outdated.pod)
        if made is None or waiting == pod_set.waiting:
            return pod_set
        return replace(pod_set, pod=made, waiting=waiting, missing=pod_set.missing + 1)

    def apply(case: Case) -> Case:
        gone = [pod for pod in case.workload.pods if pod.ref == outdated.pod]
        workload = replace(
            case.workload,
            pod_sets=tuple(renewed(case, pod_set) for pod_set in case.workload.pod_sets),
        )
        return replace(case, snapshot=with_deleted(case.snapshot, gone), workload=workload)

    targets = (outdated.pod,)
    remedy = Remedy(
        fact=ReplacePod(outdated.pod),
        who="you",
        apply=apply,
        kind="stop",
        targets=targets,
        commands=kubectl.delete(targets),
    )
    yield trial.then(remedy)
