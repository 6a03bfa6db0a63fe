"""What autoscalers mean for findings that were worked out from today's nodes."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.outlook import cluster_autoscaler, karpenter
from whyqueued.diagnosis.outlook.signals import (
    MayScaleUp,
    NodeComing,
    ScaleUpRefused,
    Signal,
    with_startup_taint,
)
from whyqueued.diagnosis.scheduler.filters.resources import NotAdvertised
from whyqueued.diagnosis.stages.gpu_software import DriverUpgrade, PluginKeptOff
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Basis, Cause, Stage, Trait, Verdict
from whyqueued.model.findings import Fact, Finding, finding
from whyqueued.model.quantities import Resources
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

_AUTOSCALERS = (cluster_autoscaler.signal, karpenter.signal)


class NoNodeYet(Fact, frozen=True, kw_only=True):
    """In a pool that scales from zero, today's nodes say nothing about the job."""

    requests: Resources
    selector: tuple[str, ...]
    groups: tuple[str, ...]
    refused: ScaleUpRefused | None


def with_scale_up(case: Case, findings: Sequence[Finding]) -> list[Finding]:
    found = list(findings)
    for pod_set in case.workload.pod_sets:
        blocking = [each for each in found if _about_nodes(each, pod_set)]
        signal = _signal(pod_set, case.snapshot) if blocking else None
        if signal is None:
            continue
        corrected, outlook = _judged(signal, pod_set, blocking)
        if outlook is None:
            continue
        at = found.index(blocking[0])
        found[at:] = [*corrected, *(each for each in found[at:] if each not in blocking)]
        if not any(each.fact == outlook.fact for each in found):
            found.append(outlook)
    return found


def _about_nodes(found: Finding, pod_set: PodSet) -> bool:
    return (
        bool(pod_set.needed)
        and found.role in (pod_set.name, None)
        and found.stage is Stage.SCHEDULING
        and not found.cause.has(Trait.ANY_NODE)
        and not isinstance(found.fact, Signal)
    )


def _signal(pod_set: PodSet, snapshot: Snapshot) -> Signal | None:
    """A job needs all its pods, so a refusal for one outweighs a node coming for another."""
    verdicts = []
    for pod in pod_set.waiting or (pod_set.pod,):
        signals = [signal for each in _AUTOSCALERS if (signal := each(pod, snapshot))]
        # One autoscaler that adds a node is enough, whatever the other says.
        verdicts += sorted(signals, key=_hope)[:1]
    for kind in (ScaleUpRefused, NodeComing, MayScaleUp):
        if found := next((each for each in verdicts if isinstance(each, kind)), None):
            return with_startup_taint(found) if isinstance(found, ScaleUpRefused) else found
    return None


def _hope(signal: Signal) -> int:
    if isinstance(signal, ScaleUpRefused):
        return 2 if signal.obstacle == "no_match" else 1
    return 0 if isinstance(signal, NodeComing) else 3


def _judged(
    signal: Signal, pod_set: PodSet, blocking: list[Finding]
) -> tuple[list[Finding], Finding | None]:
    """The role's findings as they stand with this signal, and the finding for the signal."""
    main = blocking[0]
    lacks_node = _lacks_such_nodes(main)
    if isinstance(signal, MayScaleUp):
        if not lacks_node:
            return blocking, None
        return _eased(blocking, Verdict.UNKNOWN), finding(Cause.UNKNOWN, signal, role=pod_set.name)
    culprit = Ref("NodeGroup", "", signal.groups[0]) if signal.groups else None
    refused = signal if isinstance(signal, ScaleUpRefused) else None
    if isinstance(signal, NodeComing):
        verdict = Verdict.NEEDS_ADMIN if signal.overdue else Verdict.WAIT
        blocking = _eased(blocking, verdict)
    elif signal.obstacle == "no_match" and (
        _is_absent_hardware(main) or (lacks_node and signal.startup_taint)
    ):
        verdict = Verdict.CHANGE_JOB if signal.rule else Verdict.NEEDS_ADMIN
    else:
        # Unless the refused node is the one it lacks, the finding about today's nodes stands.
        lacks_node = lacks_node and signal.would_hold
        verdict = Verdict.NEEDS_ADMIN if lacks_node else main.verdict
    if lacks_node:
        shape = pod_set.pod.shape
        selector = tuple(f"{key}={value}" for key, value in shape.node_selector.items())
        fact = NoNodeYet(
            requests=shape.requests, selector=selector, groups=signal.groups, refused=refused
        )
        never = main.never and refused is not None and refused.obstacle == "no_match"
        blocking = [
            finding(
                main.cause, fact, verdict=verdict, never=never, role=pod_set.name, culprit=culprit
            )
        ]
    return blocking, finding(
        Cause.SCALE_UP_BLOCKED if refused else Cause.SCALE_UP_IN_PROGRESS,
        signal,
        basis=Basis.COMPUTED if refused and not refused.said else Basis.OBSERVED,
        verdict=verdict,
        never=main.never and refused is not None and refused.obstacle == "no_match",
        role=pod_set.name,
        culprit=culprit,
    )


def _lacks_such_nodes(main: Finding) -> bool:
    """A node that has the GPUs and does not offer them is there, and broken."""
    broken = isinstance(main.fact, NotAdvertised) and main.fact.silent_hardware
    broken = broken or isinstance(main.fact, DriverUpgrade | PluginKeptOff)
    return main.cause.has(Trait.NO_SUCH_NODE) and main.verdict is not Verdict.WAIT and not broken


def _is_absent_hardware(main: Finding) -> bool:
    fact = main.fact
    return isinstance(fact, NotAdvertised) and not (fact.offered or fact.silent_hardware)


def _eased(findings: Sequence[Finding], verdict: Verdict) -> list[Finding]:
    return [replace(each, never=False, verdict=verdict) for each in findings]
