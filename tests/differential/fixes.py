"""Asks for the fixes of work that the scheduler refused, and tries each one for real."""

from jsonpatch import JsonPatchException, JsonPointerException

from tests.differential.remedies import Refused, carry_out
from tests.differential.store import key_of, snapshot_of
from tests.differential.trials import record_of
from tests.support.builders import manifest
from whyqueued.diagnosis.pipeline import case_of, diagnose
from whyqueued.model.records import Ref

_EXPANDED = ("affinity", "topologySpreadConstraints")


def try_fixes(scheduler, stuck, snapshot, tally):
    """`stuck` has each pod as it was written and as it was stored."""
    # The other probes are only there to be judged, and are gone when a fix is carried out.
    others = [pod for pod in snapshot.pods("unplaced") if not pod.nominated_node]
    for index, (probe, stored) in enumerate(stuck):
        workload, case = _as_workload(probe, stored, index % 4, snapshot)
        case = case.with_objects(delete=(pod for pod in others if pod.ref != case.workload.ref))
        fixes = [each for each in diagnose(case).fixes if each.simulated]
        tally.counts["stuck"] += 1
        tally.counts["stuck with a fix"] += bool(fixes)
        for fix in fixes:
            tally.counts["fixes"] += 1
            tally.steps.update(type(step.fact).__name__ for step in fix.steps)
            if fault := _fault(fix, workload, record_of(probe, snapshot), scheduler):
                steps = [step.fact for step in fix.steps]
                tally.failures.append(f"{key_of(probe)[2]}: {fault} after {steps}, {fix.patch}")
            scheduler.store.restore()


def _fault(fix, workload, pod, scheduler):
    try:
        pods = _pods_of(carry_out(fix, workload, pod.shape.requests, scheduler))
        bound = scheduler.binds(pods, len(pods))
    except (Refused, RuntimeError, JsonPatchException, JsonPointerException) as error:
        return str(error)
    if bound < len(pods):
        return f"{bound} of {len(pods)} pods were bound {scheduler.complaints()}"
    return None


def _as_workload(probe, stored, replicas, snapshot):
    """The pod itself, or a Job with that many like it."""
    _, namespace, name = key_of(probe)
    spec = probe["spec"]
    if not replicas or spec.get("volumes") or spec.get("resourceClaims"):
        # The API server refuses its own expansion of matchLabelKeys if it is submitted again.
        rules = {key: spec[key] for key in _EXPANDED if key in spec}
        return probe | {"spec": stored["spec"] | rules}, case_of(
            snapshot, record_of(probe, snapshot)
        )
    template = {"metadata": {"labels": probe["metadata"]["labels"]}, "spec": spec}
    sizes = {"parallelism": replicas, "completions": replicas}
    job = manifest("batch/v1", "Job", name, namespace, spec=sizes | {"template": template})
    refused = {"conditions": [{"type": "PodScheduled", "status": "False", "message": "refused"}]}
    pods = [
        manifest("v1", "Pod", f"{name}-{n}", namespace, owner=job, spec=spec, status=refused)
        for n in range(replicas)
    ]
    for each in pods:
        each["metadata"] |= template["metadata"]
    snapshot = snapshot.apply(snapshot_of([job, *pods]).records())
    return job, case_of(snapshot, snapshot.resolve(Ref("Job", namespace, name, "batch")))


def _pods_of(workload):
    if workload["kind"] == "Pod":
        return [workload]
    _, namespace, name = key_of(workload)
    template = workload["spec"]["template"]
    labels = template["metadata"]["labels"]
    pod = manifest("v1", "Pod", name, namespace, labels=labels, spec=template["spec"])
    return [pod] * workload["spec"]["parallelism"]
