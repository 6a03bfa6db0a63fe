"""How many GPUs pods stand for, however they ask: by resource, annotation or device claim."""

from collections.abc import Iterable

from whyqueued.model.devices import DeviceClass, ResourceClaim, ResourceClaimTemplate
from whyqueued.model.pods import DeviceClaim, Pod
from whyqueued.model.quantities import count_gpus, is_accelerator
from whyqueued.model.shared_gpus import RESOURCE_NAMES, shares_asked, shares_gpu
from whyqueued.model.snapshot import Snapshot


def gpus_of_pod(pod: Pod, snapshot: Snapshot) -> int:
    """Part of a card counts as one."""
    return gpus_of_pods([(pod, 1)], snapshot)


def gpus_of_pods(copies: Iterable[tuple[Pod, int]], snapshot: Snapshot) -> int:
    """For so many copies of each pod."""
    copies = list(copies)
    return sum(n * count_gpus(pod.held) for pod, n in copies) + indirect_gpus(copies, snapshot)


def indirect_gpus(copies: Iterable[tuple[Pod, int]], snapshot: Snapshot) -> int:
    """Those that the pods' resource requests do not show. A claim that they share counts once."""
    gpus = 0
    shared: dict[tuple[str, str], int] = {}
    for pod, count in copies:
        if shares_gpu(pod) and not count_gpus(pod.held):
            gpus += count * _cards_shared(pod)
        for entry in pod.shape.device_claims if count else ():
            if entry.claim:
                shared[pod.namespace, entry.claim] = _claimed(pod, entry, snapshot)
            else:
                gpus += count * _claimed(pod, entry, snapshot)
    return gpus + sum(shared.values())


def is_gpu_driver(name: str) -> bool:
    """Also for the name of a device class, which by custom ends in its driver's domain."""
    return is_accelerator(f"/{name}") or name.startswith("mig.")


def _cards_shared(pod: Pod) -> int:
    by_resource = (share for scheme in RESOURCE_NAMES for share in shares_asked(pod, scheme))
    return sum(share.cards for share in (*by_resource, *shares_asked(pod, "KAI")))


def _claimed(pod: Pod, entry: DeviceClaim, snapshot: Snapshot) -> int:
    name = entry.claim or pod.claim_names.get(entry.name, "")
    claim = snapshot.get(ResourceClaim, name, pod.namespace)
    if claim and claim.allocated:
        return sum(is_gpu_driver(driver) for driver, _, _ in claim.devices)
    written = claim or snapshot.get(ResourceClaimTemplate, entry.template, pod.namespace)
    preferred = (options[0] for options in written.demand.requests) if written else ()
    # A request for all the devices of a node gets at least one.
    return sum(
        option.count or 1
        for option in preferred
        if not option.admin and _holds_gpus(option.device_class, snapshot)
    )


def _holds_gpus(name: str, snapshot: Snapshot) -> bool:
    found = snapshot.get(DeviceClass, name)
    words = (found.extended_resource, *found.selectors) if found else ()
    return is_gpu_driver(name) or any("gpu" in each.lower() for each in words)
