"""A pod in one of NVIDIA's ComputeDomains starts only once all the domain's nodes have joined."""

from whyqueued.model.causes import Basis, Cause, Verdict
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.gpu_software import ComputeDomain
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot


class DomainIncomplete(Fact, frozen=True):
    domain: str
    size: int
    joined: int
    pods: int
    """Those that claim a channel in it."""


def awaited_domain(pod: Pod, snapshot: Snapshot) -> Finding | None:
    for domain in snapshot.all(ComputeDomain, pod.namespace):
        if not domain.ready and domain.joined < domain.size and _claims(pod, domain):
            peers = [each for each in snapshot.all(Pod, pod.namespace) if _claims(each, domain)]
            nodes = {each.node or each.name for each in peers}
            return finding(
                Cause.RUNTIME_FAILED,
                DomainIncomplete(domain.name, domain.size, domain.joined, len(peers)),
                basis=Basis.OBSERVED,
                verdict=Verdict.CHANGE_JOB if len(nodes) < domain.size else Verdict.UNKNOWN,
                nodes=(pod.node,),
            )
    return None


def _claims(pod: Pod, domain: ComputeDomain) -> bool:
    templates = (each.template for each in pod.shape.device_claims)
    return not pod.finished and domain.claim_template in templates
