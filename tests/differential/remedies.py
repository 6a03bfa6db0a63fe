"""Carries out a fix as its reader would: by its patch, or else by what its steps say."""

import copy

import jsonpatch

from tests.claims.builders import HOST
from tests.differential.controllers import release_claims
from tests.differential.features.base import REQUIRED
from tests.support.builders import GPU
from whyqueued.diagnosis.fixes import node_rules, sizes
from whyqueued.diagnosis.fixes.capacity import AddNodes
from whyqueued.diagnosis.fixes.defragment import MoveWork
from whyqueued.diagnosis.fixes.endings import EndWork
from whyqueued.diagnosis.fixes.repairs import RepairNodes
from whyqueued.model.quantities import format_amount

_FAULTS = ("node.kubernetes.io/disk-pressure", "node.kubernetes.io/unschedulable")
_FIELDS = ("key", "operator", "values")
_PLACES = {"affinity": "podAffinity", "anti_affinity": "podAntiAffinity"}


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
        elif type(step.fact).__module__ == sizes.__name__:
            _resize(step.fact, workload, requests)
        else:
            _relax(step.fact, _spec_of(workload), requests)
    return workload


def _change_cluster(fact, scheduler):
    store = scheduler.store
    match fact:
        case AddNodes():
            for index in range(fact.count):
                node = store.api.get("v1", "Node", fact.like)
                name = f"{fact.like}-twin-{index}"
                labels = node["metadata"]["labels"] | {HOST: name}
                store.put(node | {"metadata": {"name": name, "labels": labels}})
        case RepairNodes():
            for name in fact.nodes:
                _repair(store.api, store.api.get("v1", "Node", name))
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


def _resize(fact, workload, requests):
    match fact:
        case sizes.AskForLess():
            requests |= fact.after
        case sizes.FewerGpus():
            requests[fact.resource] = fact.after
        case sizes.SmallerReplicas():
            requests |= fact.others | {fact.resource: fact.each}
            workload["spec"]["parallelism"] = fact.replicas
        case sizes.FewerReplicas():
            workload["spec"]["parallelism"] = fact.after
    _ask_for(requests, _spec_of(workload))


def _ask_for(requests, spec):
    """Steps speak of the whole pod, so its first container asks for everything."""
    spec |= {"resources": None, "overhead": None}
    for each in (*spec["containers"], *spec.get("initContainers", ())):
        each["resources"] = {}
    limits = {name: format_amount(name, amount) for name, amount in requests.items()}
    spec["containers"][0]["resources"] = {"limits": {"cpu": "0"} | limits}


def _relax(fact, spec, requests):
    match fact:
        case node_rules.Tolerate(taint=taint):
            added = {"key": taint.key, "value": taint.value, "effect": taint.effect}
            spec["tolerations"] = [*spec.get("tolerations", ()), added]
        case node_rules.ChangeSelector():
            _reselect(spec, fact.before, fact.after)
        case node_rules.DropSelector():
            _reselect(spec, fact.unmet, None)
        case node_rules.RenameResource():
            requests[fact.after] = requests.pop(fact.before)
            _ask_for(requests, spec)
        case node_rules.DropRule(rule="spread"):
            rules = spec["topologySpreadConstraints"]
            rules[:] = [each for each in rules if each["topologyKey"] != fact.topology_key]
        case node_rules.DropRule():
            rules = spec["affinity"][_PLACES[fact.rule]][REQUIRED]
            rules[:] = [each for each in rules if each["topologyKey"] != fact.topology_key]
        case node_rules.DropHostPort():
            for each in (*spec["containers"], *spec.get("initContainers", ())):
                ports = each.get("ports", ())
                each["ports"] = [port for port in ports if port["containerPort"] != fact.port]
        case _:
            raise Refused(f"the test does not know how to carry out {fact}")


def _reselect(spec, before, after):
    def written(each):
        return each.key, each.operator, tuple(each.values)

    selector = spec.get("nodeSelector", {})
    if written(before) == (before.key, "In", (selector.get(before.key),)):
        del selector[before.key]
        selector |= {after.key: after.values[0]} if after else {}
    affinity = spec.get("affinity", {})
    terms = affinity.get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms", ())
    for term in terms:
        had_rules = any(term.values())
        for rules in term.values():
            for rule in list(rules):
                if (rule["key"], rule["operator"], tuple(rule.get("values", ()))) == written(
                    before
                ):
                    rules.remove(rule)
                    rules += [dict(zip(_FIELDS, written(after), strict=True))] if after else []
        if had_rules and not any(term.values()):
            affinity.pop("nodeAffinity", None)


def _spec_of(workload):
    return workload["spec"].get("template", workload)["spec"]
