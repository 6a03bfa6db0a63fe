"""The namespaces in which a cluster's own RBAC lets someone list pods."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

from whyqueued.kube.client import KubeClient
from whyqueued.kube.reviews import may_list_pods
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.recent import Recent


class Identity(NamedTuple):
    username: str
    groups: tuple[str, ...]


class Reviewable(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def client(self) -> KubeClient: ...
    def snapshot(self) -> Snapshot: ...


def grants(cluster: Reviewable, who: Identity, recent: Recent, afresh: bool) -> set[str]:
    """`afresh` asks again about what was allowed. A refusal stands until it expires."""

    def allowed(namespace: str | None) -> bool:
        asked = False

        def ask() -> bool:
            nonlocal asked
            asked = True
            return may_list_pods(cluster.client, who.username, who.groups, namespace)

        key = (cluster.name, who, namespace)
        return recent.get(key, ask) and (asked or recent.get(key, ask, afresh))

    snapshot = cluster.snapshot()
    if allowed(None):
        return {f"{cluster.name}/*"}
    namespaces: Sequence[str] = [*{*snapshot.namespaces(Pod), *snapshot.namespaces(Controller)}]
    with ThreadPoolExecutor(4) as threads:
        verdicts = list(zip(namespaces, threads.map(allowed, namespaces), strict=True))
    return {f"{cluster.name}/{namespace}" for namespace, verdict in verdicts if verdict}
