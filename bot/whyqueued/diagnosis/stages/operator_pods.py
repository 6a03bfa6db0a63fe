"""When nothing acts on a workload, the program that should may itself be waiting."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from whyqueued.diagnosis.queues.assessment import Assessment
from whyqueued.diagnosis.scheduler.messages import scheduler_said
from whyqueued.diagnosis.stages.admission import NotResumed
from whyqueued.diagnosis.stages.refusals import Refused
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.caches import cached_on_snapshot
from whyqueued.model.causes import Basis, Cause, Trait, Verdict
from whyqueued.model.findings import Fact, Finding, Quote, finding
from whyqueued.model.pods import DEFAULT_SCHEDULER, Pod
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

_POD_NAMES = {
    "kubeflow.org": "training-operator",
    "MPIJob": "mpi-operator",
    "Notebook": "notebook-controller",
    "trainer.kubeflow.org": "trainer-controller-manager",
    "jobset.x-k8s.io": "jobset-controller",
    "leaderworkerset.x-k8s.io": "lws-controller-manager",
    "ray.io": "kuberay-operator",
    "serving.kserve.io": "kserve-controller-manager",
    "argoproj.io": "workflow-controller",
    "sparkoperator.k8s.io": "spark-operator",
    "core.polyaxon.com": "polyaxon-operator",
    "batch.volcano.sh": "volcano-controllers",
    "workload.codeflare.dev": "appwrapper-controller",
    "flyte.lyft.com": "flytepropeller",
    "kaito.sh": "kaito-workspace",
    "batch": "kube-controller-manager",
    "apps": "kube-controller-manager",
    "Kueue": "kueue-controller-manager",
    "volcano": "volcano-scheduler",
    DEFAULT_SCHEDULER: "kube-scheduler",
}
"""By kind, API group, queue system or scheduler: what the projects' own charts call their pods."""
_WEBHOOK_SERVICE = re.compile(r"https://[\w-]+\.([\w-]+)\.svc")
_SERVES_WEBHOOKS = ("webhook", "admission", "controller", "operator")


class OperatorDown(Fact, frozen=True, kw_only=True):
    program: str
    """Empty for a webhook's server."""
    pod: Ref
    state: Literal["unplaced", "starting", "failing"]
    said: Quote | None


class _Program(NamedTuple):
    name: str
    namespace: str | None = None


def operator_down(case: Case, queue: Assessment, main: Finding | None) -> Finding | None:
    """`main` is the finding that it would explain, or `None` if nothing was found."""
    if case.draft or case.simulated:
        return None
    own = {pod.ref for pod in case.workload.pods}
    for program in _suspects(case, queue, main):
        pod = _stuck_pod(case.snapshot, program)
        if pod and pod.ref not in own:
            known = main is not None and main.cause is not Cause.UNKNOWN
            return finding(
                main.cause if main and known else Cause.NOT_PICKED_UP,
                _fact(program, pod, case.snapshot),
                basis=Basis.OBSERVED,
                verdict=Verdict.NEEDS_ADMIN,
                culprit=Ref("Controller", "", program.name or "webhook"),
            )
    return None


def _suspects(case: Case, queue: Assessment, main: Finding | None) -> Iterator[_Program]:
    fact = main.fact if main else None
    if isinstance(fact, Refused):
        if not fact.lasting and (service := _WEBHOOK_SERVICE.search(fact.said.text)):
            yield from (_Program(word, service[1]) for word in _SERVES_WEBHOOKS)
        return
    silent = main is None or (main.cause.has(Trait.NO_EVENTS) and main.stage.before_node)
    if not silent and not isinstance(fact, NotResumed):
        return
    if queue.holding and queue.line and queue.line.system in _POD_NAMES:
        yield _Program(_POD_NAMES[queue.line.system])
    pod_sets = case.workload.pod_sets
    for name in dict.fromkeys(each.pod.shape.scheduler for each in pod_sets if each.needed):
        if queue.holding or any(each.waiting for each in pod_sets):
            yield _Program(_POD_NAMES.get(name, name))
    if not any(each.waiting for each in pod_sets):
        for each in case.workload.controllers:
            names = (_POD_NAMES.get(each.kind), _POD_NAMES.get(each.group))
            guesses = [f"{each.kind.lower()}-{role}" for role in ("operator", "controller")]
            yield from map(_Program, [*filter(None, names)] or guesses)


@cached_on_snapshot
def _stuck_pod(snapshot: Snapshot, program: _Program) -> Pod | None:
    """One replica that runs is enough for a controller."""
    for pod in (*snapshot.pods("unplaced"), *snapshot.pods("troubled")):
        if program.name in pod.name and program.namespace in (None, pod.namespace):
            replicas = (p for p in snapshot.all(Pod, pod.namespace) if program.name in p.name)
            if not any(each.phase == "Running" and not each.states for each in replicas):
                return pod
    return None


def _fact(program: _Program, pod: Pod, snapshot: Snapshot) -> OperatorDown:
    name = "" if program.namespace else program.name
    if not pod.node:
        return OperatorDown(
            program=name, pod=pod.ref, state="unplaced", said=scheduler_said(pod, snapshot)
        )
    states = [each for each in pod.states if each.exit_code or each.message]
    said = (
        Quote(pod.ref, states[0].message, states[0].waiting or states[0].exit_reason)
        if states
        else None
    )
    return OperatorDown(
        program=name, pod=pod.ref, state="failing" if states else "starting", said=said
    )
