"""Nodes and pods as HAMi, Volcano's vGPU, KAI and NVIDIA's device plugin leave them."""

import json

from tests.support.builders import GPU, job, manifest, node, pending, running

MEMORY, CORES, PERCENT = (f"nvidia.com/gpu{n}" for n in ("mem", "cores", "mem-percentage"))
VGPU, VGPU_MEMORY = "volcano.sh/vgpu-number", "volcano.sh/vgpu-memory"


def annotated(made, annotations):
    """A job's go on its pod template."""
    target = made["spec"]["template"] if "template" in made.get("spec", {}) else made
    target.setdefault("metadata", {}).setdefault("annotations", {}).update(annotations)
    return made


def limits(amounts):
    return {
        "gpus": 0,
        "container": {"resources": {"limits": {k: str(n) for k, n in amounts.items()}}},
    }


def hami_node(name, count=2, slots=10, changes=()):
    """Cards of 24,000 MiB. `changes` are by position."""
    card = {"count": slots, "devmem": 24000, "devcore": 100, "type": "NVIDIA A10", "health": True}
    cards = [card | {"id": f"{name}-{n}"} | dict(changes).get(n, {}) for n in range(count)]
    return annotated(node(name, count * slots), {"hami.io/node-nvidia-register": json.dumps(cards)})


def on_hami(card, memory, cores=0, **more):
    given = {"hami.io/vgpu-devices-allocated": f"{card},NVIDIA,{memory},{cores}:;"}
    asked = limits({GPU: 1, MEMORY: memory})
    return running(on=card.partition("-")[0], annotations=given, **asked, **more)


def asking(amounts, annotations=(), scheduler="hami-scheduler"):
    more = {"annotations": dict(annotations), "schedulerName": scheduler}
    return pending("train", "no available node", **more, **limits(amounts))


def volcano_node(name, count=2):
    cards = "".join(f"{name}-{n},10,24000,NVIDIA-A10,true,hami-core:" for n in range(count))
    made = node(name, count * 10, resource=VGPU, extra={VGPU_MEMORY: str(count * 24000)})
    return annotated(made, {"volcano.sh/node-vgpu-register": cards})


def on_volcano(card, memory):
    given = {"volcano.sh/vgpu-ids-new": f"{card},NVIDIA,{memory},0:"}
    asked = limits({VGPU: 1, VGPU_MEMORY: memory})
    return running(on=card.partition("-")[0], annotations=given, **asked)


def kai_node(name, count=2, memory="24050"):
    return node(name, count, labels={"nvidia.com/gpu.memory": memory} if memory else {})


def kai_queue(name="team", parent="", **resources):
    """Each resource is a quota and a limit. All are unlimited unless given."""
    amounts = dict.fromkeys(("gpu", "cpu", "memory"), (-1, -1)) | resources
    shares = {key: {"quota": quota, "limit": limit} for key, (quota, limit) in amounts.items()}
    spec = {"parentQueue": parent, "resources": shares}
    return manifest("scheduling.run.ai/v2", "Queue", name, None, spec=spec)


def on_kai(on, group, *fractions):
    """Pods that share one card, and the pod that reserves it."""
    labels = {"runai-gpu-group": group}
    more = {"gpus": 0, "labels": labels, "schedulerName": "kai-scheduler"}
    pods = [running(on=on, annotations={"gpu-fraction": str(f)}, **more) for f in fractions]
    return [*pods, running(on=on, namespace="kai-resource-reservation", labels=labels)]


def kai_job(annotations=(), replicas=1, gpus=0, **more):
    labels = {"kai.scheduler/queue": "team"} | more.pop("labels", {})
    made = job("train", replicas, labels=labels, gpus=gpus, schedulerName="kai-scheduler", **more)
    return annotated(made, dict(annotations))


def replicated_node(name, strategy, cards=2, each=4):
    said = {"count": cards, "replicas": each, "sharing-strategy": strategy, "memory": 24000}
    return node(name, cards * each, labels={f"nvidia.com/gpu.{k}": str(v) for k, v in said.items()})
