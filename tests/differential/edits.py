"""Changes a manifest as a step says, for fixes that come without a patch."""

from tests.differential.features.base import REQUIRED
from whyqueued.diagnosis.fixes import neighbours, node_rules, sizes
from whyqueued.model.quantities import format_amount
from whyqueued.model.selectors import Requirement

_PLACES = {"affinity": "podAffinity", "anti_affinity": "podAntiAffinity"}


def edit(fact, workload, requests):
    """Changes both in place; `requests` are one pod's. False if the step is of an unknown kind."""
    spec = workload["spec"].get("template", workload)["spec"]
    if _resize(fact, workload["spec"], requests):
        _ask_for(requests, spec)
        return True
    return _suit_nodes(fact, spec) or _suit_neighbours(fact, spec)


def _resize(fact, job, requests):
    match fact:
        case sizes.AskForLess():
            requests |= fact.after
        case sizes.FewerGpus():
            requests[fact.resource] = fact.after
        case sizes.SmallerReplicas():
            requests |= fact.others | {fact.resource: fact.each}
            job["parallelism"] = fact.replicas
        case sizes.FewerReplicas():
            job["parallelism"] = fact.after
        case node_rules.RenameResource():
            requests[fact.after] = requests.get(fact.after, 0) + requests.pop(fact.before)
        case _:
            return False
    return True


def _ask_for(requests, spec):
    """Steps speak of the whole pod, so its first container asks for everything."""
    spec |= {"resources": None, "overhead": None}
    for each in _containers(spec):
        each["resources"] = {}
    limits = {name: format_amount(name, amount) for name, amount in requests.items()}
    spec["containers"][0]["resources"] = {"limits": {"cpu": "0"} | limits}


def _suit_nodes(fact, spec):
    match fact:
        case node_rules.Tolerate(taint=taint):
            added = {"key": taint.key, "value": taint.value, "effect": taint.effect}
            spec["tolerations"] = [*spec.get("tolerations", ()), added]
        case node_rules.ChangeSelector():
            _reselect(spec, fact.before, [fact.after])
        case node_rules.DropSelector():
            _reselect(spec, fact.unmet, [])
        case _:
            return False
    return True


def _reselect(spec, before, instead):
    selector = spec.get("nodeSelector", {})
    if before == Requirement(before.key, "In", (selector.get(before.key),)):
        del selector[before.key]
        selector |= {each.key: each.values[0] for each in instead}
    written = [{"key": e.key, "operator": e.operator, "values": list(e.values)} for e in instead]
    affinity = spec.get("affinity", {})
    terms = affinity.get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms", ())
    for term in (each for each in terms if any(each.values())):
        for part, rules in term.items():
            term[part] = [new for old in rules for new in (written if _is(old, before) else [old])]
        if not any(term.values()):
            affinity.pop("nodeAffinity", None)


def _is(written, wanted):
    values = tuple(written.get("values", ()))
    return Requirement(written["key"], written["operator"], values) == wanted


def _suit_neighbours(fact, spec):
    ports = [port for each in _containers(spec) for port in each.get("ports", ())]
    match fact:
        case neighbours.DropRule():
            if fact.rule == "spread":
                rules = spec["topologySpreadConstraints"]
            else:
                rules = spec["affinity"][_PLACES[fact.rule]][REQUIRED]
            rules[:] = [each for each in rules if each["topologyKey"] != fact.topology_key]
        case neighbours.WidenAffinity():
            for term in spec["affinity"]["podAffinity"][REQUIRED]:
                term["namespaces"] = [*term.get("namespaces", ()), fact.partner.namespace]
        case neighbours.ChangeHostPort():
            for port in (each for each in ports if each["containerPort"] == fact.before):
                port |= {"containerPort": fact.after, "hostPort": port["hostPort"] and fact.after}
        case neighbours.DropHostPorts():
            spec["hostNetwork"] = False
            for port in ports:
                port["hostPort"] = 0
        case _:
            return False
    return True


def _containers(spec):
    return *spec["containers"], *spec.get("initContainers", ())
