"""A StatefulSet waits for its stuck pod to be ready before it applies a corrected template."""

from whyqueued.diagnosis.work import Work
from whyqueued.model.controllers import REVISION_LABEL
from whyqueued.model.findings import Fact
from whyqueued.model.records import Ref


class OutdatedPod(Fact, frozen=True):
    pod: Ref


def outdated_pod(work: Work) -> OutdatedPod | None:
    latest = {each.name: each.revision for each in work.controllers if each.revision}
    for pod in (pod for role in work.roles for pod in (*role.waiting, *role.placed)):
        wanted = latest.get(pod.owners[0].name) if pod.owners else None
        stuck = pod.phase == "Pending" or any(state.waiting for state in pod.states)
        if stuck and wanted and pod.labels.get(REVISION_LABEL, wanted) != wanted:
            return OutdatedPod(pod.ref)
    return None
