"""ResourceQuota, as the API server applies it to pods."""

from collections.abc import Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.quota.limit import Holding, Limit
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.holders import holder, sized_in
from whyqueued.diagnosis.workloads.ownership import by_top_owner
from whyqueued.model.admission import ResourceQuota
from whyqueued.model.caches import ByIdentity, cached_on_snapshot
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Fact, Finding, Holder, finding
from whyqueued.model.pods import Pod, PodShape, is_daemon
from whyqueued.model.quantities import Resources, is_accelerator, is_extended, scaled, total
from whyqueued.model.requests import effective_limits
from whyqueued.model.selectors import Requirement
from whyqueued.model.snapshot import Snapshot

STORED_PODS = "count/pods"
"""Counts finished pods too, until they are deleted."""


class OverNamespaceQuota(Fact, frozen=True, kw_only=True):
    quota: str
    resource: str
    hard: int
    used: int
    needed: int
    kept: int
    """What its own pods already use."""
    holders: tuple[Holder, ...]
    too_small: bool
    scopes: tuple[Requirement, ...]


class QuotaNeedsRequests(Fact, frozen=True):
    quota: str
    container: str
    missing: tuple[str, ...]


def namespace_quota(case: Case) -> Iterator[Finding]:
    quotas = case.snapshot.all(ResourceQuota, case.workload.namespace)
    for quota in sorted(quotas, key=lambda each: each.name):
        pod_sets = [
            pod_set
            for pod_set in case.workload.pod_sets
            if pod_set.missing and _covers(quota, pod_set.pod.shape)
        ]
        for pod_set in pod_sets:
            yield from _unstated(quota, pod_set.pod.shape)
        charges = [_charge(pod_set.pod.shape) for pod_set in pod_sets]
        needed = total(
            scaled(each, pod_set.missing) for each, pod_set in zip(charges, pod_sets, strict=True)
        )
        for name in sorted(quota.hard, key=lambda name: (not is_accelerator(name), name)):
            if name in needed and quota.used.get(name, 0) + needed[name] > quota.hard[name]:
                one_pod = max(each.get(name, 0) for each in charges)
                yield _exceeded(case, quota, name, needed[name], one_pod)


def namespace_limits(case: Case) -> Iterator[Limit]:
    """Each limit that the work's pods count against."""
    quotas = case.snapshot.all(ResourceQuota, case.workload.namespace)
    for quota in sorted(quotas, key=lambda each: each.name):
        covered = (each for each in case.workload.pod_sets if _covers(quota, each.pod.shape))
        needed = total(scaled(_charge(each.pod.shape), each.missing) for each in covered)
        for name in sorted(needed.keys() & quota.hard.keys()):
            used = quota.used.get(name, 0)
            yield Limit(
                scope="namespace",
                ref=quota.ref,
                name=quota.name,
                resource=name.removeprefix("requests.").removeprefix("limits."),
                total=quota.hard[name],
                used=used,
                available=quota.hard[name] - used,
                needed=needed[name],
                find_holdings=partial(_holdings, case, quota, name),
            )


def allows(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether the API server would let one more such pod be made."""
    quotas = [q for q in snapshot.all(ResourceQuota, pod.namespace) if _covers(q, pod.shape)]
    return all(
        quota.used.get(name, 0) + amount <= quota.hard[name]
        for quota in quotas
        for name, amount in _charge(pod.shape).items()
        if amount and name in quota.hard
    )


def charged(snapshot: Snapshot, pods: Iterable[Pod]) -> list[ResourceQuota]:
    """The quotas as they would stand with these pods too."""
    return _changed(snapshot, pods, 1)


def released(snapshot: Snapshot, pods: Iterable[Pod]) -> list[ResourceQuota]:
    """The quotas as they would stand without these pods."""
    return _changed(snapshot, pods, -1)


def _changed(snapshot: Snapshot, pods: Iterable[Pod], sign: int) -> list[ResourceQuota]:
    changed: dict[tuple[str, str], ResourceQuota] = {}
    for pod in pods:
        for found in snapshot.all(ResourceQuota, pod.namespace):
            quota = changed.get((found.namespace, found.name), found)
            if _covers(quota, pod.shape) and (not pod.finished or STORED_PODS in quota.hard):
                charge = {STORED_PODS: 1} if pod.finished else _charge(pod.shape)
                used = {
                    name: max(quota.used.get(name, 0) + sign * charge.get(name, 0), 0)
                    for name in quota.hard | quota.used
                }
                changed[quota.namespace, quota.name] = replace(quota, used=used)
    return list(changed.values())


def _holdings(case: Case, quota: ResourceQuota, name: str) -> list[Holding]:
    return _by_owner(case.snapshot, ByIdentity(case.policy), ByIdentity(quota), name)


@cached_on_snapshot
def _by_owner(
    snapshot: Snapshot, policy: ByIdentity[Policy], quota: ByIdentity[ResourceQuota], name: str
) -> list[Holding]:
    pods = snapshot.all(Pod, quota.value.namespace)
    alive = [pod for pod in pods if not pod.finished or name == STORED_PODS]
    shapes = {ByIdentity(pod.shape) for pod in alive}
    charges = {s: _charge(s.value).get(name, 0) for s in shapes if _covers(quota.value, s.value)}
    paying = (p for p in alive if charges.get(ByIdentity(p.shape)) and not is_daemon(p))
    found = [
        Holding(holder(policy.value, top, own), sum(charges[ByIdentity(p.shape)] for p in own))
        for top, own in by_top_owner(snapshot, paying).values()
    ]
    return sorted(
        found, key=lambda e: (-e.holder.gpus, -e.holder.cpu, -e.holder.memory, e.holder.ref)
    )


def _exceeded(case: Case, quota: ResourceQuota, name: str, needed: int, one_pod: int) -> Finding:
    workload, hard = case.workload, quota.hard[name]
    own = (pod for pod in workload.pods if not pod.finished or name == STORED_PODS)
    kept = sum(_charge(pod.shape).get(name, 0) for pod in own if _covers(quota, pod.shape))
    takes_turns = workload.ref.kind in ("Job", "CronJob") and not case.needs_all_at_once
    too_small = (one_pod if takes_turns else kept + needed) > hard
    unit = name.removeprefix("requests.").removeprefix("limits.").removeprefix("count/")
    largest = sorted(_holdings(case, quota, name), key=lambda each: -each.amount)
    holders = (sized_in(unit, each.amount, each.holder) for each in largest)
    fact = OverNamespaceQuota(
        quota=quota.name,
        resource=name,
        hard=hard,
        used=quota.used.get(name, 0),
        needed=needed,
        holders=tuple(each for each in holders if each.ref != workload.ref),
        too_small=too_small,
        kept=kept,
        scopes=quota.scopes,
    )
    return finding(
        Cause.NAMESPACE_QUOTA_EXCEEDED,
        fact,
        verdict=Verdict.CHANGE_JOB if too_small else None,
        never=too_small,
        culprit=quota.ref,
    )


def _unstated(quota: ResourceQuota, shape: PodShape) -> Iterator[Finding]:
    if shape.pod_requests or shape.pod_limits:
        return
    for container in shape.containers:
        missing = []
        for name in sorted(quota.hard):
            side, _, resource = name.rpartition(".")
            stated = container.limits if side == "limits" else container.requests
            if resource in ("cpu", "memory") and resource not in stated:
                missing.append(f"{side or 'requests'}.{resource}")
        if missing:
            fact = QuotaNeedsRequests(quota.name, container.name, tuple(missing))
            yield finding(Cause.REQUESTS_NOT_ALLOWED, fact, never=True)
            return


def _charge(shape: PodShape) -> Resources:
    charge = {"pods": 1, STORED_PODS: 1}
    for name, amount in shape.requests.items():
        charge[f"requests.{name}"] = amount
        if not is_extended(name):
            charge[name] = amount
    for name, amount in effective_limits(shape).items():
        if name in ("cpu", "memory", "ephemeral-storage"):
            charge[f"limits.{name}"] = amount
    return charge


def _covers(quota: ResourceQuota, shape: PodShape) -> bool:
    return all(_in_scope(scope, shape) for scope in quota.scopes)


def _in_scope(scope: Requirement, shape: PodShape) -> bool:
    best_effort = not {"cpu", "memory"} & shape.requests.keys()
    terms = shape.affinity + shape.anti_affinity
    match scope.key:
        case "Terminating" | "NotTerminating":
            return (shape.time_limit is not None) == (scope.key == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return best_effort == (scope.key == "BestEffort")
        case "PriorityClass":
            return scope.matches({scope.key: shape.priority_class} if shape.priority_class else {})
        case "CrossNamespacePodAffinity":
            return any(term.namespaces or term.namespace_selector for term in terms)
    return False
