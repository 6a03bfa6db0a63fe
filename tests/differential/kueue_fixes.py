"""Carries out simulated fixes on a real Kueue, with the commands that the answers print."""

import argparse
import json
import random
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.differential.real_kueue import VERSION, at_rest, real_kueue
from tests.differential.real_queue_trials import printed, try_worlds
from tests.queues.kueue_objects import KUEUE, flavor, groups, kueue
from tests.support.builders import job
from tests.support.processes import wait_until
from tests.support.programs import program

_TEAMS = ("ads", "speech", "vision")
_PRIORITIES = {"low": 10, "high": 100}
_MODEL = "example.com/model"


def build(api, chance):
    """One cohort of two or three queues, with more jobs than its quota admits."""
    flavors = ["h100", "a100"][: chance.choice([1, 2])]
    teams = _TEAMS[: chance.choice([2, 3])]
    queues = [_cluster_queue(team, flavors, chance) for team in teams]
    objects = [flavor(name, nodeLabels={_MODEL: name}) for name in flavors] + queues
    objects += [kueue("WorkloadPriorityClass", name, value=n) for name, n in _PRIORITIES.items()]
    objects += [kueue("LocalQueue", "gpu", team, spec={"clusterQueue": team}) for team in teams]
    for name in flavors:
        for index in range(len(teams) + chance.choice([0, 2])):
            api.node(f"{name}-{index}", labels={_MODEL: name})
    for each in objects:
        api.create(_new(each))
    for wave in range(2):
        for index in range(4 * len(flavors) + 1):
            labels = {f"{KUEUE}/queue-name": "gpu"}
            labels[f"{KUEUE}/priority-class"] = chance.choice(list(_PRIORITIES))
            replicas, gpus = chance.choice([1, 1, 2]), chance.choice([1, 2, 4, 4, 8])
            where = {"namespace": chance.choice(teams), "labels": labels, "suspend": True}
            api.create(_new(job(f"job-{wave}-{index}", replicas, gpus=gpus, **where)))
        if not at_rest(api):
            return False
    return True


def _cluster_queue(name, flavors, chance):
    def quota():
        limit = {"borrowingLimit": chance.choice([0, 4, 8])} if chance.random() < 0.4 else {}
        return {"nominalQuota": chance.choice([4, 8])} | limit

    spec = {
        "namespaceSelector": {},
        "cohortName": "lab",
        "queueingStrategy": chance.choice(["BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"]),
        "resourceGroups": groups({each: quota() for each in flavors}),
        "preemption": {
            "withinClusterQueue": chance.choice(["Never", "LowerPriority"]),
            "reclaimWithinCohort": chance.choice(["Never", "LowerPriority", "Any"]),
        },
    }
    return kueue("ClusterQueue", name, spec=spec)


def _new(manifest):
    kept = {k: v for k, v in manifest["metadata"].items() if k not in ("uid", "creationTimestamp")}
    return manifest | {"metadata": kept}


def _kubectl(plane, *words, given=None):
    command = [program("kubectl"), "--kubeconfig", plane.kubeconfig, *words]
    cache = ["--cache-dir", str(plane.folder / "kubectl")]
    subprocess.run([*command, *cache], input=given, text=True, check=True, capture_output=True)


def carry_out(plane, answer, fix):
    """False if it has a step that no command carries out."""
    work = answer["workload"]
    if fix["patch"]:
        manifest = printed(plane, *shlex.split(fix["command"])[1:])
        _kubectl(plane, "delete", "job", work["name"], "-n", work["namespace"], "--wait=false")
        wait_until(lambda: not _has_workload(plane.api, work["name"]), "its Workload to go", 60)
        at_rest(plane.api)
        _kubectl(plane, "create", "-f", "-", given=manifest)
        return True
    if not all(step["commands"] for step in fix["steps"]):
        return False
    for command in (each for step in fix["steps"] for each in step["commands"]):
        words = shlex.split(command)[1:]
        # kubectl waits for a deleted pod to go, which takes a kubelet.
        of_pods = words[0] == "delete" and words[1].startswith("pod/")
        _kubectl(plane, *words, *["--wait=false"] * of_pods)
        if of_pods:
            at_rest(plane.api)
    return True


def _has_workload(api, job):
    """The garbage collector takes half a minute to learn of a new kind."""
    owners = (each["metadata"].get("ownerReferences", ()) for each in api.list(VERSION, "Workload"))
    return any(owner["name"] == job for each in owners for owner in each)


def try_one(plane, seed, tally):
    api, chance = plane.api, random.Random(seed)
    answers = json.loads(printed(plane, "list", "-A", "-o", "json")) if build(api, chance) else []
    offered = [(a, fix) for a in answers for fix in a["fixes"] if fix["simulated"]]
    tally.counts["waiting jobs"] += len(answers)
    tally.counts["waiting jobs with a simulated fix"] += len({id(a) for a, _ in offered})
    chance.shuffle(offered)
    done = next(((a, fix) for a, fix in offered if carry_out(plane, a, fix)), None)
    if done and at_rest(api):
        work, fix = done[0]["workload"], done[1]
        selector = {"labelSelector": f"job-name={work['name']}"}
        pods = api.list("v1", "Pod", work["namespace"], **selector)
        tally.counts["fixes carried out"] += 1
        tally.steps.update(step["kind"] for step in fix["steps"])
        if not (pods and all(pod["spec"].get("nodeName") for pod in pods)):
            tally.failures.append(f"--seed {seed}: {work['name']} waits after: {fix['summary']}")
            print(tally.failures[-1], flush=True)
    for each in api.list("batch/v1", "Job"):
        api.delete(each)
    wait_until(lambda: not api.list(VERSION, "Workload"), "the Workloads to go")
    api.reset()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kueue", type=Path, help="the program")
    parser.add_argument("crds", type=Path, help="the folder with its CustomResourceDefinitions")
    parser.add_argument("--seed", type=int, default=0, help="of the first world")
    parser.add_argument("--worlds", type=int, default=50, help="one fix is carried out in each")
    args = parser.parse_args()
    start_cluster = partial(real_kueue, kueue=args.kueue, crds=args.crds)
    return try_worlds(start_cluster, try_one, args.seed, args.worlds)


if __name__ == "__main__":
    sys.exit(main())
