"""The ProvisioningRequests by which an admission check asks the autoscaler for nodes."""

import re

from whyqueued.model.autoscalers import ProvisioningRequest
from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.kueue import AdmissionCheck, CheckState, KueueWorkload
from whyqueued.model.snapshot import Snapshot

# A cloud that is out of stock may have some later. These stay until someone acts.
_LASTING = re.compile(
    r"quota|permission|not found|invalid|not (supported|enabled)|max(imum)? .{0,20}size"
    r"|not ?schedulable",
    re.IGNORECASE,
)
_MOST_ATTEMPTS = 3


class ProvisioningFails(Fact, frozen=True):
    attempt: int
    said: Quote | None


def failing_request(
    workload: KueueWorkload, check: CheckState, snapshot: Snapshot
) -> Finding | None:
    """Kueue ends each request's name with the number of the attempt."""
    requests = {
        int(number): each
        for each in snapshot.all(ProvisioningRequest, workload.namespace)
        if any(owner.name == workload.name for owner in each.owners)
        if (number := each.name.rpartition("-")[2]).isdecimal()
    }
    refusals = [
        Quote(request.ref, each.message, each.reason, each.since)
        for _, request in sorted(requests.items())
        for each in request.conditions
        if (each.type, each.status) in (("Failed", "True"), ("Provisioned", "False"))
    ]
    declared = snapshot.get(AdmissionCheck, check.name)
    if not refusals and check.message and (requests or (declared and declared.brings_nodes)):
        refusals = [Quote(workload.ref, check.message, check.name)]
    said, attempt = refusals[-1] if refusals else None, max(requests, default=1)
    if attempt < _MOST_ATTEMPTS and not (said and _LASTING.search(said.text)):
        return None
    return finding(
        Cause.ADMISSION_CHECK_PENDING,
        ProvisioningFails(attempt, said),
        basis=Basis.OBSERVED,
        verdict=Verdict.NEEDS_ADMIN,
        culprit=AdmissionCheck(name=check.name).ref,
    )
