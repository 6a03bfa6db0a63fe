"""The real Slack app over the sample cluster."""

import io
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from whyqueued.adapters.redis import in_memory
from whyqueued.config.access import AccessConfig
from whyqueued.config.policy import Order, PoolConfig
from whyqueued.config.root import Config
from whyqueued.demo.cluster import A100, H100, L4, manifests
from whyqueued.demo.history import sample_usage
from whyqueued.demo.slack import OfflineSlack
from whyqueued.kube.documents import read_items
from whyqueued.kube.dump import snapshot_of
from whyqueued.model.controllers import WorkType
from whyqueued.model.snapshot import Snapshot
from whyqueued.services.audit import Audit
from whyqueued.services.explain import Explainer, FixedSource
from whyqueued.slack.app import create_app
from whyqueued.slack.deps import Deps

_PATIENCE = 120


def sample_snapshot(now: float) -> Snapshot:
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests(now)})
    snapshot = snapshot_of(read_items(io.BytesIO(listed.encode()), "the sample"))
    return replace(snapshot, cluster="sample", now=now, is_dump=False, unread=())


def sample_config(now: float) -> Config:
    def order(id: str, quantity: int, days: int) -> Order:
        day = datetime.fromtimestamp(now, UTC).date() + timedelta(days)
        return Order(id=id, quantity=quantity, expires=day.isoformat())

    pools = (
        PoolConfig(
            name=H100.name,
            mode="dedicated",
            users=("user-a", "user-b", "user-c", "user-d"),
            personal_quotas={"*": 24},
            workload_types=(WorkType.TRAINING,),
            orders=(order("ORD-2041", 48, days=140),),
        ),
        PoolConfig(name=A100.name, mode="shared"),
        PoolConfig(
            name=L4.name,
            mode="dedicated",
            users=("user-c", "user-d"),
            orders=(order("ORD-1877", 6, days=-3), order("ORD-1990", 2, days=5)),
        ),
    )
    return Config(pools=pools, access=AccessConfig(mode="open"))


class DemoBot:
    def __init__(self, now: float) -> None:
        snapshot, config, redis = sample_snapshot(now), sample_config(now), in_memory()
        self.slack = OfflineSlack()
        explainer = Explainer([FixedSource(snapshot)], config)
        self._deps = Deps(config, explainer, redis, self.slack, Audit(io.StringIO()))
        self._deps.usage = sample_usage(snapshot, config, redis)
        self._app = create_app(self._deps, signing_secret="")

    def ask(self, text: str) -> dict[str, Any]:
        self.slack.command(self._app, text)
        return self._reply()

    def click(self, button: dict[str, Any]) -> dict[str, Any]:
        self.slack.click(self._app, button)
        return self._reply()

    def _reply(self) -> dict[str, Any]:
        self._deps.router.drain(_PATIENCE)
        return self.slack.replies.pop()
