"""The namespaces in which each cluster's own RBAC lets someone list pods."""

import logging
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from whyqueued.diagnosis.report.lookup import namespaces_with_work
from whyqueued.errors import UserError
from whyqueued.kube.client import KubeClient
from whyqueued.kube.reviews import may_list_pods
from whyqueued.model.records import Namespace
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.people import Identity
from whyqueued.services.recent import Recent

log = logging.getLogger(__name__)

# A cluster that hangs then costs one timeout every so often, not one for every answer.
_REST_AFTER_FAILURE = 10


class Reviewable(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def client(self) -> KubeClient: ...
    def snapshot(self) -> Snapshot: ...


class Rbac:
    def __init__(self, clusters: Sequence[Reviewable], recent: Recent) -> None:
        self._clusters, self._recent = clusters, recent
        self._resume_at: dict[str, float] = {}

    @property
    def unreviewed(self) -> list[str]:
        """The clusters that could not be asked just now. Nothing in them is granted."""
        return [name for name, at in self._resume_at.copy().items() if time.monotonic() < at]

    @property
    def can_review(self) -> bool:
        return len(self.unreviewed) < len(self._clusters)

    def grants(self, who: Identity, afresh: bool, among: Collection[str] = ()) -> frozenset[str]:
        """Of every namespace, unless `among` names some.

        `afresh` asks again about what was allowed. A refusal stands until it expires.
        """
        grants: set[str] = set()
        for cluster in self._clusters:
            if cluster.name in self.unreviewed:
                continue
            try:
                allowed = self._allowed(cluster, who, afresh, among)
                grants |= {f"{cluster.name}/{each}" for each in allowed}
            except UserError:
                log.warning("could not review access", extra={"cluster": cluster.name})
                self._resume_at[cluster.name] = time.monotonic() + _REST_AFTER_FAILURE
        return frozenset(grants)

    def _allowed(
        self, cluster: Reviewable, who: Identity, afresh: bool, among: Collection[str]
    ) -> list[str]:
        def allowed(namespace: str | None) -> bool:
            key = (cluster.name, who, namespace)
            return self._recent.get(
                key,
                lambda: may_list_pods(cluster.client, who.username, who.groups, namespace),
                afresh and self._recent.peek(key) is True,
            )

        snapshot = cluster.snapshot()
        if allowed(None):
            return ["*"]
        declared = (each.name for each in snapshot.all(Namespace))
        names = list(among or {*declared, *namespaces_with_work(snapshot)})
        with ThreadPoolExecutor(4) as threads:
            verdicts = list(threads.map(allowed, names))
        return [name for name, verdict in zip(names, verdicts, strict=True) if verdict]
