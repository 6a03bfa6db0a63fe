"""Compares forecasts from exact run times with a real Volcano on which jobs end on schedule."""

import argparse
import contextlib
import json
import random
import sys
import time
from functools import partial
from pathlib import Path
from string import ascii_lowercase

import yaml

from tests.differential.real_queue_trials import printed, try_worlds
from tests.support.builders import GPU, NAMESPACE, pod_spec
from tests.support.control_plane import ControlPlane
from tests.support.processes import Process, wait_until

_JOB, _GROUP = "batch.volcano.sh/v1alpha1", "scheduling.volcano.sh/v1beta1"
_NAMES = ("align", "bench", "clip", "distill", "embed", "finetune", "grade", "hash")
_HOUR = 3600
_QUIET_SECONDS = 2


@contextlib.contextmanager
def real_volcano(folder, programs, crds):
    """Its scheduler and controllers. Without its webhooks, manifests spell out the defaults."""
    with ControlPlane(folder) as plane, contextlib.ExitStack() as running:
        for path in sorted(crds.glob("*.yaml")):
            definition = yaml.safe_load(path.read_text())
            url = plane.api.path(definition["apiVersion"], definition["kind"])
            plane.api.request("POST", url, json=definition)
        plane.api.path(_GROUP, "Queue")
        flags = [f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false"]
        for name, more in (
            ("vc-scheduler", "--schedule-period=200ms"),
            ("vc-controller-manager", "-v=1"),
        ):
            running.enter_context(Process([programs / name, *flags, more], folder / f"{name}.log"))
        yield plane


def gangs(api, chance, nodes=None):
    """Each job's hours. By default the nodes have room for every queue's capability."""
    capabilities = {f"team-{n}": chance.choice([16, 24]) for n in range(chance.choice([1, 2]))}
    for index in range(nodes or sum(capabilities.values()) // 8):
        api.node(f"gpu-{index}")
    for name, gpus in capabilities.items():
        # Before 1.8.2, a capability caps every resource that it does not list at zero.
        _queue(api, name, capability={GPU: gpus, "cpu": 1000, "memory": "1000Gi"})
    # No two sums of these are equal, so no two jobs end at once.
    hours = {name: chance.randint(1, 6) + 2**n / 512 for n, name in enumerate(_NAMES)}
    for name in chance.sample(_NAMES, len(_NAMES)):
        _submit(api, name, chance.choice([1, 1, 2]), chance.choice(list(capabilities)))
    return hours


def sweep(api, chance):
    """One queue fills eight nodes and has more in line. Then another submits four jobs."""
    for index in range(8):
        api.node(f"gpu-{index}")
    for name in ("early", "late"):
        _queue(api, name)
    hours = {f"job-{letter}a": chance.uniform(1, 6) for letter in ascii_lowercase[:18]}
    for index, name in enumerate(hours):
        _submit(api, name, 1, "early" if index < 14 else "late")
    return hours


_WORLDS = {"capped": gangs, "sweep": sweep, "crowded": partial(gangs, nodes=3)}


def _queue(api, name, **spec):
    spec["weight"] = 1
    api.create({"apiVersion": _GROUP, "kind": "Queue", "metadata": {"name": name}, "spec": spec})


def _submit(api, name, replicas, queue):
    template = {"spec": pod_spec(8, restartPolicy="Never")}
    task = {"name": "worker", "replicas": replicas, "minAvailable": replicas, "template": template}
    spec = {"queue": queue, "schedulerName": "volcano", "minAvailable": replicas, "maxRetry": 3}
    meta = {"name": name, "namespace": NAMESPACE}
    api.create(
        {"apiVersion": _JOB, "kind": "Job", "metadata": meta, "spec": spec | {"tasks": [task]}}
    )
    # Jobs are ordered by their creation, which is kept to the second.
    time.sleep(1.5)


def started(api):
    """Plays the kubelets until nothing changes, and names the jobs that have nodes."""
    last, changed = None, time.monotonic()
    while time.monotonic() - changed < _QUIET_SECONDS:
        pods = api.list("v1", "Pod", NAMESPACE)
        bound = [each for each in pods if each["spec"].get("nodeName")]
        for pod in bound:
            if pod["metadata"].get("deletionTimestamp"):
                api.delete(pod)
            elif pod["status"]["phase"] == "Pending":
                api.run(pod)
        if (state := [each["metadata"]["resourceVersion"] for each in bound] + [len(pods)]) != last:
            last, changed = state, time.monotonic()
        time.sleep(0.2)
    return {each["metadata"]["labels"]["volcano.sh/job-name"] for each in bound}


def end(api, name):
    """The garbage collector takes half a minute to learn of a new kind."""
    api.delete(api.get(_JOB, "Job", name, NAMESPACE))
    time.sleep(0.3)
    for each in api.list("v1", "Pod", NAMESPACE) + api.list(_GROUP, "PodGroup", NAMESPACE):
        if each["metadata"]["ownerReferences"][0]["name"] == name:
            api.delete(each)


def forecast(plane, hours):
    """Hours until each waiting job's likely start, from a history in which each name ran alike."""
    now, file = round(time.time()), plane.folder / "history.csv"
    rows = [
        f"{name},{NAMESPACE},8,{sent},{sent},{sent + round(runs * _HOUR)}"
        for name, runs in hours.items()
        for sent in (now - day * 24 * _HOUR for day in range(30, 90))
    ]
    file.write_text("\n".join(["name,namespace,gpus,submitted,started,ended", *rows]))
    answers = json.loads(
        printed(plane, "list", "-n", NAMESPACE, "--history", str(file), "-o", "json")
    )
    starts = {each["workload"]["name"]: each["start"]["p50"] for each in answers}
    return {name: (at - now) / _HOUR for name, at in starts.items() if at}


def try_one(plane, seed, tally, build):
    api = plane.api
    hours = build(api, random.Random(seed))
    starts = dict.fromkeys(started(api), 0)
    expected, ends = forecast(plane, hours), {name: hours[name] for name in starts}
    waiting = hours.keys() - starts.keys()
    while ends:
        first = min(ends, key=ends.get)
        now = ends.pop(first)
        end(api, first)
        for name in started(api) - starts.keys():
            starts[name], ends[name] = now, now + hours[name]
    for name in sorted(waiting):
        tally.counts["waiting jobs"] += 1
        said, real = expected.get(name), starts.get(name)
        if None in (said, real) or abs(said - real) > 1 / 60:
            tally.failures.append(f"--seed {seed}: {name} started after {real} h, not {said}")
            print(tally.failures[-1], flush=True)
    for name in hours.keys() - starts.keys():
        end(api, name)
    wait_until(lambda: not api.list(_GROUP, "PodGroup"), "the PodGroups to go")
    api.reset()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="has vc-scheduler and vc-controller-manager")
    parser.add_argument("crds", type=Path, help="the folder with its CustomResourceDefinitions")
    parser.add_argument("--seed", type=int, default=0, help="of the first world")
    parser.add_argument("--worlds", type=int, default=12)
    parser.add_argument("--kind", choices=_WORLDS, default="capped", help="of world")
    args = parser.parse_args()
    start_cluster = partial(real_volcano, programs=args.programs, crds=args.crds)
    trial = partial(try_one, build=_WORLDS[args.kind])
    return try_worlds(start_cluster, trial, args.seed, args.worlds)


if __name__ == "__main__":
    sys.exit(main())
