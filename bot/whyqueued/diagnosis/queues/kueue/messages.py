"""What Kueue wrote. It goes stale, so it decides only what the objects cannot."""

import re
from functools import lru_cache

from whyqueued.model.causes import Cause
from whyqueued.model.findings import Quote
from whyqueued.model.kueue import KueueWorkload

_MAX_LENGTH = 4000
# One message covers every flavor, and the flavor nearest to fitting decides.
_NEAREST_FIRST = tuple(
    (re.compile(pattern), cause)
    for pattern, cause in (
        (r"Queue \S* (doesn't exist|not found)", Cause.QUEUE_MISSING),
        (r"Queue \S* is (inactive|stopped)", Cause.QUEUE_INACTIVE),
        (r"(?i)namespace doesn't match", Cause.QUEUE_FORBIDDEN),
        (r"satisfy LimitRange|resources? validation failed", Cause.REQUESTS_NOT_ALLOWED),
        (r"is deactivated|PodsReady timeout|failed admission checks", Cause.WORKLOAD_DEACTIVATED),
        (r"in PodsReady condition|WaitingForPodsReady|no longer fits", Cause.QUEUE_HEAD_OF_LINE),
        (r"allows? to fit|TopologyPlacementFailed", Cause.QUEUE_TOPOLOGY),
        (r"insufficient unused quota|borrowing limit", Cause.QUEUE_QUOTA_FULL),
        (r"no topology domains", Cause.QUEUE_TOPOLOGY),
        (r"insufficient quota|unavailable in Cluster|ExceedsMaxQuota", Cause.QUEUE_QUOTA_TOO_SMALL),
        (r"not support TopologyAware|the requested level", Cause.QUEUE_TOPOLOGY),
        (r"untolerated taint|match node affinity|NoMatchingFlavor", Cause.QUEUE_FLAVOR_MISMATCH),
        (r"supports only TopologyAware", Cause.QUEUE_FLAVOR_MISMATCH),
        (r"WaitingForQuota|WaitingForPreemptedWorkloads", Cause.QUEUE_QUOTA_FULL),
    )
)


def said(workload: KueueWorkload, condition: str = "QuotaReserved") -> Quote | None:
    found = workload.condition(condition)
    if found is None or not (found.message or found.reason):
        return None
    return Quote(workload.ref, found.message, found.reason, found.since)


def cause_given(workload: KueueWorkload) -> Cause:
    return _cause_in(_refusal(workload))


@lru_cache(maxsize=1024)
def _cause_in(text: str) -> Cause:
    return next((cause for pattern, cause in _NEAREST_FIRST if pattern.search(text)), Cause.UNKNOWN)


def awaits_readiness(workload: KueueWorkload) -> bool:
    text = _refusal(workload)
    return "in PodsReady condition" in text or "WaitingForPodsReady" in text


def is_inadmissible(workload: KueueWorkload) -> bool:
    """Kueue has found that it does not fit. One that only lost to another is tried again."""
    text = _refusal(workload)
    return bool(text) and "no longer fits" not in text and "Pending the preemption" not in text


def _refusal(workload: KueueWorkload) -> str:
    found = workload.condition("QuotaReserved")
    return f"{found.reason} {found.message[:_MAX_LENGTH]}" if found and not found.true else ""


def passed_taints(workload: KueueWorkload) -> bool:
    """Kueue has counted nodes for it, and lists none as excluded by a taint."""
    reserved = workload.condition("QuotaReserved")
    text = reserved.message if reserved and not reserved.true else ""
    return ("allows to fit only" in text or "; excluded:" in text) and "taint" not in text
