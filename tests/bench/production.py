"""Alibaba's cluster-trace-gpu-v2023 as manifests, with every task submitted at once.

The trace names no team, user, zone or placement. Teams, users and zones are dealt out in turn,
and each task goes to the first node with room; one that finds none is waiting.
"""

import csv
from pathlib import Path

from tests.bench import manifests
from tests.bench.manifests import MODEL

TEAMS = [f"team-{i:02}" for i in range(20)]


def _rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def _amounts(row, gpus):
    return {
        "cpu_milli": int(row["cpu_milli"]),
        "memory_mib": int(row["memory_mib"]),
        "gpus": int(row[gpus]),
    }


def production_cluster(folder):
    yield from map(manifests.namespace, TEAMS)
    nodes = []
    for i, row in enumerate(_rows(Path(folder, "openb_node_list_all_node.csv"))):
        room = _amounts(row, "gpu")
        nodes.append((row["sn"], row["model"], room))
        yield manifests.node(row["sn"], **room, model=row["model"], zone=f"zone-{i % 3}")

    for i, row in enumerate(_rows(Path(folder, "openb_pod_list_gpuspec33.csv"))):
        needs = _amounts(row, "num_gpu")
        models = sorted(set(row["gpu_spec"].split("|")) - {""})
        spec = manifests.pod_spec(**needs, **_only_on(models))
        labels = {"app": row["name"], "owner": f"user-{i % 200}"}
        place = _place(nodes, needs, models)
        yield manifests.pod(row["name"], TEAMS[i % len(TEAMS)], spec, labels, on=place)


def _place(nodes, needs, models):
    for name, model, room in nodes:
        if room["gpus"] < needs["gpus"] or (models and model not in models):
            continue
        if all(room[key] >= amount for key, amount in needs.items()):
            room.update({key: room[key] - amount for key, amount in needs.items()})
            return name
    return None


def _only_on(models):
    if not models:
        return {}
    terms = [{"matchExpressions": [{"key": MODEL, "operator": "In", "values": models}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}
