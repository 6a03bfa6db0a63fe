"""Names in the configuration that match nothing in the clusters."""

from collections import Counter
from collections.abc import Iterator, Sequence

from whyqueued.config.policy import Policy, PoolConfig
from whyqueued.config.root import Config
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.server.doctor.results import did_you_mean
from whyqueued.services.alerts.routing import any_of
from whyqueued.services.survey import Survey


def unmatched_names(config: Config, surveys: Sequence[Survey]) -> Iterator[str]:
    yield from _namespaces(config, surveys)
    for pool in config.pools:
        if problem := _pool_problem(pool, config, surveys):
            yield problem
    yield from _pools_of_rules(config, surveys)
    yield from _owner_labels(config, surveys)


def _namespaces(config: Config, surveys: Sequence[Survey]) -> Iterator[str]:
    listed = {each.snapshot.cluster: each.namespaces for each in surveys}
    for key, cluster, pattern in _namespaces_named(config):
        among = [names for name, names in listed.items() if cluster in ("", name)]
        if not among:
            # `mismatches` has said so, unless a cluster takes its name from its kubeconfig.
            if not config.clusters or not all(each.name for each in config.clusters):
                yield f"{key} names the cluster {cluster}. Choose from {', '.join(listed)}."
        elif None not in among:
            known = {name for names in among for name in names or ()}
            if not any(any_of((pattern,), name) for name in known):
                where = f" in {cluster}" if cluster else ""
                near = did_you_mean(pattern, known)
                yield f"{key} has {pattern}, and there is no such namespace{where}.{near}"


def _namespaces_named(config: Config) -> Iterator[tuple[str, str, str]]:
    """The key, the cluster if it says which, and a name or a pattern."""
    for channel, grants in config.access.channels.items():
        for grant in grants:
            cluster, _, namespace = grant.rpartition("/")
            yield f"access.channels.{channel}", cluster.strip("*"), namespace
    for n, rule in enumerate(config.alerts.rules):
        yield from ((f"alerts.rules[{n}].namespaces", "", each) for each in rule.namespaces)
    for n, settings in enumerate(config.clusters):
        key = f"clusters[{n}].namespaces"
        yield from ((key, settings.name or "", each) for each in settings.namespaces)
    for n, toleration in enumerate(config.admission.tolerations):
        key = f"admission.tolerations[{n}].namespaces"
        yield from ((key, "", each) for each in toleration.namespaces)


def _pool_problem(pool: PoolConfig, config: Config, surveys: Sequence[Survey]) -> str | None:
    there = [each for each in surveys if pool.cluster in (None, each.snapshot.cluster)]
    if not there:
        known = ", ".join(each.snapshot.cluster for each in surveys)
        return f"The pool {pool.name} is in the cluster {pool.cluster}. Choose from {known}."
    found = [pools_of(each.snapshot, config) for each in there]
    if any(each.by_name[pool.name].members for each in found):
        return None
    if not pool.selector:
        others = {name for each in found for name in each.of_node.values()}
        near = did_you_mean(pool.name, others)
        return f"The pool {pool.name} has no selector, and no pool of that name was found.{near}"
    for survey, pools in zip(there, found, strict=True):
        if matched := survey.nodes_labelled(pool.selector):
            earlier = pools.of_node[min(matched)]
            return f"The pool {pool.name} is empty: {earlier} comes first and takes its nodes."
    labels = {
        label
        for survey in there
        for state in survey.snapshot.nodes.values()
        for label in state.node.labels.items()
    }
    return (
        f"The selector of the pool {pool.name} matches no node: "
        f"{_why_no_match(pool.selector, labels)} Ignore this if the pool is scaled to zero."
    )


def _why_no_match(selector: dict[str, str], labels: set[tuple[str, str]]) -> str:
    for key, value in selector.items():
        values = {each for name, each in labels if name == key}
        if not values:
            return f"none has the label {key}.{did_you_mean(key, {name for name, _ in labels})}"
        if value not in values:
            return f"none has {key}={value}, only {', '.join(sorted(values)[:5])}."
    return "none has all of its labels at once."


def _pools_of_rules(config: Config, surveys: Sequence[Survey]) -> Iterator[str]:
    known = {name for each in surveys for name in pools_of(each.snapshot, config).by_name}
    for n, rule in enumerate(config.alerts.rules):
        for pattern in rule.pools:
            if not any(any_of((pattern,), name) for name in known):
                near = did_you_mean(pattern, known)
                yield f"alerts.rules[{n}].pools has {pattern}, and there is no such pool.{near}"


def _owner_labels(config: Config, surveys: Sequence[Survey]) -> Iterator[str]:
    workloads = [each for survey in surveys for each in survey.workloads]
    used = {key for each in workloads for key, value in each.marks().items() if value}
    likely = sum((each.owner_keys() for each in surveys), Counter[str]())
    others = [key for key, _ in likely.most_common() if key not in config.owner_labels]
    instead = f" GPU work does carry {', '.join(others[:3])}." if others else ""
    if config.owner_labels != Policy().owner_labels:
        for key in config.owner_labels if workloads else ():
            if key not in used:
                hint = instead or did_you_mean(key, used)
                yield f"owner_labels has {key}, which no workload carries.{hint}"
    elif any(s.gpu_workloads for s in surveys) and not any(any(s.owners(config)) for s in surveys):
        yield (
            f"No GPU work has the label {' or '.join(config.owner_labels)}, so nobody's own "
            f"work can be found. Set owner_labels.{instead}"
        )
