"""Karpenter: its events on the pod, the NodeClaims they name, and the NodePools' limits."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from whyqueued.diagnosis.outlook.signals import (
    ATTEMPTS,
    PATIENCE,
    MayScaleUp,
    NodeComing,
    ScaleUpRefused,
    Signal,
)
from whyqueued.model.autoscalers import POOL_LABEL, NodeClaim, NodeClass, NodePool
from whyqueued.model.findings import Quote
from whyqueued.model.pods import Pod, PodShape
from whyqueued.model.quantities import is_accelerator
from whyqueued.model.records import Event
from whyqueued.model.selectors import Requirement, Selector
from whyqueued.model.snapshot import Snapshot

_NAME = "Karpenter autoscaler"
_CLAIM = re.compile(r"nodeclaim/([\w.-]*\w)")
_AT_LIMIT = re.compile(
    r"(?:exceed limits|limits have been exhausted) for nodepool"
    r'(?:: "?| "| \(NodePool=)?([\w.-]*)'
)
_SET_BY_THE_CLOUD = re.compile(r"(kubernetes\.io|k8s\.io|k8s\.aws|karpenter\.[\w.]+)/")
_CLOUD_REFUSALS = ("InsufficientCapacityError", "NodeClassNotReady")

_refused = partial(ScaleUpRefused, autoscaler=_NAME)


def signal(pod: Pod, snapshot: Snapshot) -> Signal | None:
    # Its `FailedScheduling` has the scheduler's reason, so only the source tells them apart.
    events = [each for each in snapshot.events_about(pod) if "karpenter" in each.source]
    events = [each for each in events if each.reason in ("Nominated", "FailedScheduling")]
    pools = [each for each in snapshot.all(NodePool) if _accepts(each, pod.shape)]
    pools.sort(key=lambda each: each.name)
    faults = [_fault(each, snapshot) for each in pools]
    refusal = _cloud_refusal(events, snapshot)
    if events and events[-1].reason == "Nominated":
        found = _nominated(events[-1], snapshot, refusal)
        return _unless_failing(found, events, snapshot) if isinstance(found, NodeComing) else found
    if faults and all(faults):
        return faults[0]
    if not events:
        return _unasked(pools, pod.shape)
    return _declined(events[-1], snapshot, pools, pod.shape, refusal)


def _fault(pool: NodePool, snapshot: Snapshot) -> ScaleUpRefused | None:
    """Karpenter passes over a pool that is not ready, and keeps trying one whose nodes fail."""
    node_class = snapshot.get(NodeClass, pool.node_class)
    for record in filter(None, (node_class, pool)):
        failing = [each for each in record.conditions if each.status == "False"]
        # `Ready` only sums up the others.
        for each in sorted(failing, key=lambda condition: condition.type == "Ready"):
            joins = each.type == "NodeRegistrationHealthy"
            if joins or not record.is_true("Ready"):
                return _refused(
                    obstacle="never_joins" if joins else "not_ready",
                    groups=(pool.name,),
                    said=Quote(record.ref, each.message, each.reason, each.since),
                    would_hold=True,
                )
    return None


def _unless_failing(coming: NodeComing, events: Sequence[Event], snapshot: Snapshot) -> Signal:
    """Each machine that fails to join is replaced, so the latest is always young."""
    pool = snapshot.get(NodePool, coming.groups[0])
    if pool and (fault := _fault(pool, snapshot)):
        return fault
    claims = {name for each in events for name in _CLAIM.findall(each.message)}
    lost = [name for name in claims if snapshot.get(NodeClaim, name) is None]
    if len(lost) >= ATTEMPTS and snapshot.now - min(each.first for each in events) > PATIENCE:
        return _refused(obstacle="never_joins", groups=coming.groups, would_hold=True)
    return coming


def _unasked(pools: Sequence[NodePool], shape: PodShape) -> Signal | None:
    limits = {each.name: _limit_reached(each, shape) for each in pools}
    if roomy := tuple(name for name, limit in limits.items() if limit is None):
        return MayScaleUp(autoscaler=_NAME, groups=roomy)
    if not pools:
        return None
    return _refused(obstacle="limit", groups=tuple(limits), limit=limits[pools[0].name])


def _nominated(event: Event, snapshot: Snapshot, refusal: Quote | None) -> Signal | None:
    named = _CLAIM.search(event.message)
    if named is None:
        return None
    claim = snapshot.get(NodeClaim, named[1])
    groups = (claim.labels.get(POOL_LABEL, claim.name) if claim else named[1],)
    if claim and claim.is_true("Initialized"):
        return None
    if claim and (failure := _failure(claim, groups)):
        return failure
    if refusal and not (claim and claim.is_true("Launched")):
        return _refused(obstacle="cloud", groups=groups, said=refusal, would_hold=True)
    asked_at = (claim.created if claim else None) or event.first
    overdue = snapshot.now - asked_at > PATIENCE
    return NodeComing(autoscaler=_NAME, groups=groups, asked_at=asked_at, overdue=overdue)


def _failure(claim: NodeClaim, groups: tuple[str, ...]) -> ScaleUpRefused | None:
    for each in (each for each in claim.conditions if not each.true):
        said = Quote(claim.ref, each.message, each.reason, each.since)
        if each.reason == "ResourceNotRegistered":
            return _refused(obstacle="lacks_resource", groups=groups, said=said)
        if each.type == "Launched" and each.reason not in ("", "AwaitingReconciliation"):
            return _refused(obstacle="cloud", groups=groups, said=said, would_hold=True)
    return None


def _declined(
    event: Event,
    snapshot: Snapshot,
    pools: Sequence[NodePool],
    shape: PodShape,
    refusal: Quote | None,
) -> ScaleUpRefused:
    said = Quote(event.about, event.message, event.reason, event.last, event.count)
    # A pool's limit is checked before whether the pod could use the pool at all.
    limited = _AT_LIMIT.findall(event.message)
    usable = [each for each in pools if each.name in limited or "" in limited]
    unknown = [name for name in limited if snapshot.get(NodePool, name) is None]
    if usable or (unknown and not pools):
        return _refused(
            obstacle="limit",
            groups=tuple(each.name for each in usable) or tuple(filter(None, unknown)),
            limit=next(filter(None, (_limit_reached(each, shape) for each in usable)), None),
            said=said,
            would_hold=True,
        )
    if refusal:
        return _refused(obstacle="cloud", said=refusal, would_hold=True)
    for pool in pools:
        for each in snapshot.events_about(pool):
            if each.reason == "NoCompatibleInstanceTypes":
                said = Quote(pool.ref, each.message, each.reason, each.last)
                return _refused(obstacle="no_match", groups=(pool.name,), said=said)
    return _refused(obstacle="no_match", said=said)


def _cloud_refusal(events: Sequence[Event], snapshot: Snapshot) -> Quote | None:
    """Karpenter deletes a claim that the cloud refuses, so only its events remain."""
    refusals = [
        each
        for event in events
        for name in _CLAIM.findall(event.message)
        for each in snapshot.events_about(NodeClaim(name=name))
        if each.reason in _CLOUD_REFUSALS
    ]
    latest = max(refusals, key=lambda each: each.last, default=None)
    return Quote(latest.about, latest.message, latest.reason, latest.last) if latest else None


def _limit_reached(pool: NodePool, shape: PodShape) -> tuple[str, int, int] | None:
    """A whole node counts against the limit, so one may be reached sooner than this finds."""
    for name in sorted(pool.limits, key=lambda name: (not is_accelerator(name), name)):
        used = pool.used.get(name, 0)
        wanted = shape.requests.get(name, int(name in ("cpu", "memory", "nodes")))
        if used + wanted > pool.limits[name]:
            return name, used, pool.limits[name]
    return None


def _accepts(pool: NodePool, shape: PodShape) -> bool:
    if not all(each.tolerated_by(shape.tolerations) for each in pool.taints if each.blocks):
        return False
    offers = (*pool.offers, Requirement(POOL_LABEL, "In", (pool.name,)))
    selector = Selector.of(shape.node_selector).requirements
    terms = [each.labels for each in shape.node_affinity or ()] or [()]
    return any(all(_may_meet(each, offers) for each in selector + term) for term in terms)


def _may_meet(wanted: Requirement, offers: Sequence[Requirement]) -> bool:
    rules = [each for each in offers if each.key == wanted.key]
    if not rules:
        return wanted.matches({}) or bool(_SET_BY_THE_CLOUD.search(wanted.key))
    rules.append(wanted)
    if not any(each.operator == "In" for each in rules):
        return True
    return any(all(each.matches({each.key: value}) for each in rules) for value in _values(rules))


def _values(rules: Sequence[Requirement]) -> Iterator[str]:
    return (value for each in rules if each.operator == "In" for value in each.values)
