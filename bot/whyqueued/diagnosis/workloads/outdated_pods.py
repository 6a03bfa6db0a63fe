"""A StatefulSet waits for its stuck pod to be ready before it applies a corrected template."""

from whyqueued.diagnosis.workloads.workload import Workload
from whyqueued.model.controllers import REVISION_LABEL
from whyqueued.model.findings import Fact
from whyqueued.model.records import Ref


class OutdatedPod(Fact, frozen=True):
    pod: Ref


def outdated_pod(workload: Workload) -> OutdatedPod | None:
    latest = {each.name: each.revision for each in workload.controllers if each.revision}
    for pod in (
        pod for pod_set in workload.pod_sets for pod in (*pod_set.waiting, *pod_set.placed)
    ):
        wanted = latest.get(pod.owners[0].name) if pod.owners else None
        stuck = pod.phase == "Pending" or any(state.waiting for state in pod.states)
        if stuck and wanted and pod.labels.get(REVISION_LABEL, wanted) != wanted:
            return OutdatedPod(pod.ref)
    return None
