"""Carries out fixes and drafts on the real scheduler while other pods wait, and may preempt."""

import copy
import time

import jsonpatch

from tests.differential.busy_world import busy_world, pods_of
from tests.differential.edits import edit
from tests.differential.remedies import Refused, change_nodes
from tests.differential.store import is_waiting, key_of, snapshot_of
from tests.differential.trials import Tally
from tests.support.builders import pod, stamp
from tests.support.processes import wait_until
from whyqueued.config.policy import Policy
from whyqueued.diagnosis.fixes.advice import Resubmit
from whyqueued.diagnosis.pipeline import case_of, diagnose
from whyqueued.diagnosis.simulation.drafts import draft_case
from whyqueued.model.records import Ref

# A pod that failed is tried again after a second.
_QUIET_SECONDS = 1.5
_KINDS = ("Node", "PodDisruptionBudget", "Pod")
_KEPT = ("name", "namespace", "labels", "annotations", "ownerReferences")


def run_rivals(scheduler, seed, stuck, drafts):
    """Tries the fixes of so many stuck workloads, and checks so many drafts."""
    tally, store = Tally(), scheduler.store
    objects, line, unsubmitted = busy_world(seed)
    _run(scheduler, objects, lambda: [store.put(p) for each in line for p in pods_of(each)])
    at_rest = [_as_written(each) for each in store.objects(*_KINDS)]
    jobs = [each for each in line if each["kind"] == "Job"]
    snapshot = snapshot_of([*at_rest, *(_without_lost_pods(job, at_rest) for job in jobs)])
    waiting = [each for each in line if any(map(is_waiting, _members(each, at_rest)))]
    for workload in waiting[:stuck]:
        written = _without_lost_pods(workload, at_rest)
        case = case_of(snapshot, snapshot.resolve(_ref(written)))
        _try_fixes(scheduler, at_rest, written, case, tally)
    for draft in unsubmitted[:drafts]:
        _try_draft(scheduler, at_rest, draft, snapshot, tally)
    return tally


def _try_fixes(scheduler, at_rest, workload, case, tally):
    fixes = diagnose(case).fixes
    tally.counts["stuck among rivals"] += 1
    tally.counts["stuck among rivals, with a simulated fix"] += any(f.simulated for f in fixes)
    tally.counts["fixes said to be contested"] += sum(bool(each.competitors) for each in fixes)
    for fix in (each for each in fixes if each.simulated):
        names = []

        def change(fix=fix, names=names):
            names += _carry_out(fix, workload, case, scheduler.store)

        _run(scheduler, at_rest, change)
        bound = {key_of(p)[2] for p in scheduler.store.objects("Pod") if not is_waiting(p)}
        tally.counts["fixes among rivals"] += 1
        tally.steps.update(type(step.fact).__name__ for step in fix.steps)
        if bound.issuperset(names):
            tally.counts["fixes among rivals that started it"] += 1
        else:
            tally.failures.append(
                f"{key_of(workload)[2]} waits after {[s.fact for s in fix.steps]}"
            )


def _try_draft(scheduler, at_rest, draft, snapshot, tally):
    name = key_of(draft)[2]
    top = snapshot_of([draft]).resolve(_ref(draft))
    report = diagnose(draft_case(snapshot, top, Policy()), brief=True)
    _run(scheduler, at_rest, lambda: scheduler.store.put(draft))
    now = {key_of(each)[2]: each for each in scheduler.store.objects("Pod")}
    node = now[name]["spec"].get("nodeName") if name in now else None
    there = (p for p in at_rest if p["kind"] == "Pod" and p["spec"].get("nodeName") == node)
    gone = [each for each in there if node and key_of(each)[2] not in now]
    victims = {
        each["metadata"].get("ownerReferences", [each["metadata"]])[0]["name"] for each in gone
    }
    real = ("preempts" if victims else "starts") if node else "waits", victims
    ours = report.outcome.replace("never", "waits"), {each.name for each in report.victims}
    tally.counts[f"drafts that the scheduler found: {real[0]}"] += 1
    if ours != real:
        tally.failures.append(f"{name}: we say {ours}; the scheduler did {real}")


def _carry_out(fix, workload, case, store):
    """Returns the names of the pods that must then be bound."""
    changed = copy.deepcopy(workload)
    requests = dict(case.workload.pod_sets[0].pod.shape.requests)
    if fix.patch:
        changed = jsonpatch.apply_patch(workload, list(fix.patch))
    for step in () if fix.patch else fix.steps:
        if step.kind in ("stop", "move"):
            _stop_or_move(step, store)
        elif step.kind in ("add_nodes", "repair"):
            change_nodes(step.fact, store)
        elif not (isinstance(step.fact, Resubmit) or edit(step.fact, changed, requests)):
            raise Refused(f"the test does not know how to carry out {step.fact}")
    own = _members(workload, store.objects("Pod"))
    if fix.resubmit:
        for each in own:
            store.delete(each)
        own = [store.put(each) for each in pods_of(changed)]
    return [key_of(each)[2] for each in own]


def _stop_or_move(step, store):
    destinations = {each.pod.name: each.destination for each in getattr(step.fact, "moves", ())}
    for target in step.targets:
        for each in _members({"metadata": {"name": target.name}}, store.objects("Pod")):
            store.delete(each)
            if step.kind == "move":
                each["spec"]["nodeName"] = destinations[target.name]
                store.put(_as_written(each))


def _run(scheduler, objects, change):
    """Everything changes while the scheduler is stopped, so that room comes free together."""
    store = scheduler.store
    with scheduler.stopped():
        store.clear()
        for each in objects:
            store.put(each)
        change()
        # It has the lowest priority, so once it is judged the others have all had a turn.
        last = store.put(pod("last", {}, gpus=99, priority=-1))
    wait_until(
        lambda: store.api.get("v1", "Pod", "last", "ml")["status"].get("conditions"), "a verdict"
    )
    seen, since = None, time.monotonic()
    while time.monotonic() - since < _QUIET_SECONDS:
        pods = store.objects("Pod")
        state = {(key_of(each), each["spec"].get("nodeName")) for each in pods}
        nominated = any(p["status"].get("nominatedNodeName") for p in filter(is_waiting, pods))
        if state != seen or nominated:
            seen, since = state, time.monotonic()
        time.sleep(0.15)
    store.delete(last)


def _as_written(stored):
    """Bound pods count as running, each since its own moment."""
    meta = {key: stored["metadata"].get(key) for key in _KEPT if key in stored["metadata"]}
    status = stored.get("status", {})
    if stored["kind"] == "Pod" and stored["spec"].get("nodeName"):
        seconds = int(stored["metadata"]["resourceVersion"]) % 59
        status = {"phase": "Running", "startTime": status.get("startTime") or stamp(seconds)}
    return stored | {"metadata": meta, "status": status}


def _members(workload, objects):
    name = workload["metadata"]["name"]
    pods = (each for each in objects if each["kind"] == "Pod")
    return [
        each
        for each in pods
        if name in (owner["name"] for owner in (each["metadata"], *_owners(each)))
    ]


def _owners(member):
    return member["metadata"].get("ownerReferences", ())


def _without_lost_pods(workload, objects):
    """No controller replaces an evicted pod here, so a Job is as large as what is left of it."""
    if workload["kind"] == "Pod":
        # A patch is against the pod as it is stored, with its default tolerations.
        return _members(workload, objects)[0] | {"status": {}}
    left = len(_members(workload, objects))
    sizes = {"parallelism": left, "completions": left}
    return workload | {"spec": workload["spec"] | sizes, "status": {"startTime": stamp(60)}}


def _ref(workload):
    kind, namespace, name = key_of(workload)
    return Ref(kind, namespace, name, "batch" if kind == "Job" else "")
