"""A pod's device claims, and the faults in them that rule out every node."""

from difflib import get_close_matches
from typing import Literal

from whyqueued.diagnosis.scheduler.filters.absence import may_exist, unseen
from whyqueued.diagnosis.scheduler.filters.devices.allocation import Plan, Want
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.devices import (
    DeviceClass,
    ResourceClaim,
    ResourceClaimTemplate,
    SameAttribute,
)
from whyqueued.model.findings import NotModelled, Rejection
from whyqueued.model.pods import DeviceClaim, Pod
from whyqueued.model.records import Record, Value
from whyqueued.model.snapshot import Snapshot

_State = Literal["missing", "no_template", "no_class", "uncreated", "deleting"]


class DeviceClaimUnusable(Rejection, frozen=True):
    CAUSE = Cause.DEVICE_CLAIM_UNSATISFIED

    state: _State
    name: str
    """Of the claim, template or class at fault."""
    similar: tuple[str, ...] = ()
    undumped: bool = False

    @property
    def verdict(self) -> Verdict:
        no_driver = self.state == "no_class" and not self.similar
        return Verdict.NEEDS_ADMIN if no_driver or self.state == "uncreated" else Verdict.CHANGE_JOB


class Claimed(Value, frozen=True):
    name: str
    """As the user wrote it: the template's, for a claim made from one."""
    claim: ResourceClaim
    own: bool


def claims_of(pod: Pod, snapshot: Snapshot) -> tuple[list[Claimed], list[Rejection]]:
    claims: dict[tuple[str, bool], Claimed] = {}
    faults: list[Rejection] = []
    for entry in pod.shape.device_claims:
        found = _claim(pod, entry, snapshot)
        if isinstance(found, ResourceClaim):
            own = not entry.claim
            claims[found.name, own] = Claimed(entry.claim or entry.template, found, own)
        elif found is not None:
            faults.append(found)
    return list(claims.values()), faults


def plan_of(pod: Pod, claims: list[Claimed], snapshot: Snapshot) -> Plan | Rejection:
    wants: list[Want] = []
    constraints: list[SameAttribute] = []
    for position, each in enumerate(claims):
        demand, first = each.claim.demand, len(constraints)
        if demand.unmodelled:
            return NotModelled(f"{demand.unmodelled} in a device claim")
        constraints += demand.constraints
        for options in demand.requests:
            request = wants[-1].request + 1 if wants else 0
            for option in options:
                offer = snapshot.get(DeviceClass, option.device_class)
                if offer is None:
                    return _absent(pod, DeviceClass, option.device_class, "no_class", snapshot)
                bound = [
                    first + n for n, rule in enumerate(demand.constraints) if rule.binds(option)
                ]
                wants.append(
                    Want(position, each.name, request, option, offer.selectors, (*bound,), each.own)
                )
    return Plan(tuple(wants), tuple(constraints))


def _claim(pod: Pod, entry: DeviceClaim, snapshot: Snapshot) -> ResourceClaim | Rejection | None:
    name = entry.claim or pod.claim_names.get(entry.name)
    if name == "":
        # The controller found that this pod needs no claim.
        return None
    claim = snapshot.get(ResourceClaim, name, pod.namespace) if name else None
    if claim is not None:
        return claim if claim.deleted is None else DeviceClaimUnusable("deleting", claim.name)
    if name and (entry.claim or snapshot.knows(ResourceClaim)):
        return _absent(pod, ResourceClaim, name, "missing", snapshot)
    template = snapshot.get(ResourceClaimTemplate, entry.template, pod.namespace)
    if template is None:
        if name:
            return unseen(ResourceClaim)
        return _absent(pod, ResourceClaimTemplate, entry.template, "no_template", snapshot)
    # A pod that a simulation has made up has no creation time.
    if not name and pod.name and pod.created:
        return DeviceClaimUnusable("uncreated", entry.template)
    return ResourceClaim(name=entry.name, namespace=pod.namespace, demand=template.demand)


def _absent(pod: Pod, cls: type[Record], name: str, state: _State, snapshot: Snapshot) -> Rejection:
    # The scheduler's message never names a template, but a claim would have been made from it.
    certain = state == "no_template" and bool(pod.name and pod.created)
    if may_exist(snapshot, cls, name, pod) and not (certain and snapshot.is_dump):
        return unseen(cls)
    names = sorted(
        each.name for each in snapshot.all(cls, "" if cls is DeviceClass else pod.namespace)
    )
    similar = get_close_matches(name, names, 3, 0 if cls is DeviceClass else 0.75)
    said = pod.condition("PodScheduled")
    guessed = not (snapshot.knows(cls) or certain or (said and said.message))
    return DeviceClaimUnusable(state, name, tuple(similar), guessed)
