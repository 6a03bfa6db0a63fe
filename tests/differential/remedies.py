"""Carries out a fix as its reader would: by its patch, or else by what its steps say."""

import copy

import jsonpatch

from tests.claims.builders import HOST
from tests.differential.claim_edits import edit_claim
from tests.differential.controllers import release_claims
from tests.differential.edits import edit
from tests.support.builders import GPU
from whyqueued.diagnosis.fixes.capacity import AddNodes
from whyqueued.diagnosis.fixes.defragment import MoveWork
from whyqueued.diagnosis.fixes.endings import EndWork
from whyqueued.diagnosis.fixes.repairs import RepairNodes

_FAULTS = ("node.kubernetes.io/disk-pressure", "node.kubernetes.io/unschedulable")


class Refused(Exception):
    """A step could not be carried out."""


def carry_out(fix, workload, requests, scheduler):
    """Changes the cluster, and returns the manifest to submit. `requests` are one pod's."""
    if fix.patch:
        return jsonpatch.apply_patch(workload, list(fix.patch))
    workload, requests = copy.deepcopy(workload), dict(requests)
    for step in fix.steps:
        if isinstance(step.fact, AddNodes | EndWork | MoveWork | RepairNodes):
            _change_cluster(step.fact, scheduler)
        elif not (
            edit(step.fact, workload, requests) or edit_claim(step.fact, workload, scheduler.store)
        ):
            raise Refused(f"the test does not know how to carry out {step.fact}")
    return workload


def change_nodes(fact, store):
    match fact:
        case AddNodes():
            for index in range(fact.count):
                node = store.api.get("v1", "Node", fact.like)
                name = f"{fact.like}-twin-{index}"
                labels = node["metadata"]["labels"] | fact.labels | {HOST: name}
                # A new node has none of the faults of the one that it is like.
                twin = store.put(node | {"metadata": {"name": name, "labels": labels}})
                _repair(store.api, twin)
        case RepairNodes():
            for name in fact.nodes:
                _repair(store.api, store.api.get("v1", "Node", name))


def _change_cluster(fact, scheduler):
    store = scheduler.store
    match fact:
        case AddNodes() | RepairNodes():
            change_nodes(fact, store)
        case EndWork():
            for holder in fact.holders:
                _end(store, holder.ref)
        case MoveWork():
            for move in fact.moves:
                pod = _end(store, move.pod)
                again = pod | {"spec": pod["spec"] | {"nodeName": ""}, "status": {}}
                if not scheduler.binds([again], 1, only_on=move.destination):
                    raise Refused(f"{move.pod.name} does not fit on {move.destination}")


def _end(store, ref):
    pod = store.written.get((ref.kind, ref.namespace, ref.name))
    if pod is None:
        raise Refused(f"{ref} is not a pod that exists")
    store.delete(pod)
    release_claims(store, pod)
    return pod


def _repair(api, node):
    taints = [each for each in node["spec"].get("taints", ()) if each["key"] not in _FAULTS]
    api.patch(node, {"spec": {"unschedulable": False, "taints": taints}})
    if gpus := node["status"]["capacity"].get(GPU):
        api.patch(node, {"status": {"allocatable": {GPU: gpus}}}, subresource="status")
