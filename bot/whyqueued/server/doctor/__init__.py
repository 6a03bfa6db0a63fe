"""Tries each thing that the server depends on, and says how to mend what fails."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from whyqueued.adapters import redis
from whyqueued.adapters.redis_health import problem_with
from whyqueued.adapters.tickets import systems
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.root import Config
from whyqueued.errors import UserError
from whyqueued.kube.client import KubeClient, connect
from whyqueued.kube.listing import read_cluster
from whyqueued.kube.reviews import may_list_pods
from whyqueued.server.doctor.names import unmatched_names
from whyqueued.server.doctor.overrides import check_overrides
from whyqueued.server.doctor.results import Level, Result, Results
from whyqueued.server.doctor.slack import check_bot_token, check_transport, slack_of
from whyqueued.server.doctor.usernames import check_usernames
from whyqueued.server.mismatches import mismatches
from whyqueued.services.survey import Survey
from whyqueued.services.usage.connect import usage_of

Reached = list[tuple[KubeClient, Survey]]


def check_all(config: Config, clusters: Sequence[ClusterConfig]) -> Iterator[Result]:
    reached: Reached = []
    # What one cluster lacks, another that was not read may have.
    expected = max(len(clusters), len(config.clusters), 1)
    checks: list[tuple[str, Callable[[Config], Results]]] = [
        ("config", _access),
        ("config", check_overrides),
        *(("cluster", partial(_cluster, cluster, reached)) for cluster in clusters),
        ("names", partial(_names, reached, expected)),
        ("redis", _redis),
        ("slack", check_bot_token),
        ("slack", check_transport),
        ("people", partial(_people, reached)),
        ("tickets", _tickets),
        ("metrics", _prometheus),
    ]
    for part, check in checks:
        try:
            yield from (Result(part, *result) for result in check(config))
        except UserError as error:
            yield Result(part, "fail", str(error))


def _access(config: Config) -> Results:
    if config.access.mode is None:
        raise UserError("Nothing will be shown. Set access.mode to channels, person or open.")
    yield "ok", f"Valid, with access mode {config.access.mode}."
    yield from (("warn", each) for each in mismatches(config))


def _cluster(cluster: ClusterConfig, reached: Reached, config: Config) -> Results:
    client = connect(cluster)
    snapshot = read_cluster(client)
    yield "ok", f"{client.name}: reached, with {len(snapshot.nodes):,} nodes."
    if missing := sorted({each.kind for each in snapshot.unread if each.ref is None}):
        level: Level = "fail" if {"Pod", "Node"} & set(missing) else "warn"
        yield level, f"{client.name}: cannot read {', '.join(missing)}. Apply deploy/rbac.yaml."
        if level == "fail":
            return
    if config.access.mode == "person":
        try:
            may_list_pods(client, "whyqueued-doctor", (), None)
        except UserError as error:
            yield "fail", f"{error} Person mode must create SubjectAccessReviews: deploy/rbac.yaml."
            return
    reached.append((client, Survey(snapshot)))


def _names(reached: Reached, expected: int, config: Config) -> Results:
    if len(reached) < expected:
        yield "warn", "Namespaces, pools and owner labels are checked once every cluster is read."
    elif unmatched := list(unmatched_names(config, [survey for _, survey in reached])):
        yield from (("warn", each) for each in unmatched)
    else:
        yield "ok", "The namespaces, pools and owner labels in the file match the cluster."


def _people(reached: Reached, config: Config) -> Results:
    if config.access.mode == "person" and reached:
        yield from check_usernames(config, slack_of(config), reached)


def _redis(config: Config) -> Results:
    if config.redis.url is None:
        yield "warn", redis.NOT_CONFIGURED
        return
    if problem := problem_with(redis.connect(config.redis)):
        yield "warn" if problem.severity == "risky" else "fail", problem.text
    else:
        yield "ok", "Reached, takes writes, and evicts nothing."


def _tickets(config: Config) -> Results:
    if system := systems.connect(config.tickets):
        system.check()
        yield "ok", "The ticket system is set up."


def _prometheus(config: Config) -> Results:
    if usage_of(config).check():
        yield "ok", "Prometheus answers."
