"""Which checks Volcano's scheduler makes, and which release it is."""

import re
from typing import Any, NamedTuple

from whyqueued.diagnosis.queues.settings import Written, read_settings
from whyqueued.model.controllers import Controller
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot

SCHEDULER = Ref("Deployment", "volcano-system", "volcano-scheduler", "apps")

_VERSION = re.compile(r":v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})")
_OVERCOMMIT = 1.2


class _Plugin(Written, frozen=True):
    name: str = ""
    enable_hierarchy: bool = False
    enable_job_enqueued: bool = True
    enable_job_order: bool = True
    arguments: dict[str, Any] = {}


class _Tier(Written, frozen=True):
    plugins: tuple[_Plugin, ...] = ()


class _Config(Written, frozen=True):
    actions: str = ""
    tiers: tuple[_Tier, ...] = ()


_DEFAULT = _Config(
    "enqueue, allocate, backfill",
    (_Tier(tuple(map(_Plugin, ("priority", "gang", "overcommit", "drf", "proportion")))),),
)


class Settings(NamedTuple):
    overcommit: float | None
    """How many times the cluster's size may be enqueued; `None` without that check."""
    limits_queues: bool
    limits_at_enqueue: bool
    weighted: bool
    hierarchy: bool
    gangs: bool
    job_order: tuple[str, ...]
    """The plugins that may order a queue's groups, the decisive one first."""
    evicts: bool
    version: tuple[int, ...] | None
    stopped: bool

    @property
    def ignores_closed_queues(self) -> bool:
        return self.version is not None and self.version < (1, 12)

    @property
    def caps_unlisted_resources(self) -> bool:
        return self.version is not None and self.version < (1, 8, 2)


def settings_of(snapshot: Snapshot) -> Settings:
    name = "volcano-scheduler-configmap"
    config = read_settings(snapshot, SCHEDULER.namespace, name, _Config) or _DEFAULT
    actions = {each.strip() for each in config.actions.split(",")}
    plugins = {each.name: each for tier in config.tiers for each in tier.plugins}
    asked = {name for name, p in plugins.items() if p.enable_job_enqueued and "enqueue" in actions}
    factor = plugins.get("overcommit", _Plugin()).arguments.get("overcommit-factor")
    if not isinstance(factor, int | float) or not 1 <= factor < 1e6:
        factor = _OVERCOMMIT
    deployment = snapshot.resolve(SCHEDULER)
    pod_sets = deployment.pod_sets if isinstance(deployment, Controller) else ()
    images = " ".join(c.image for each in pod_sets if each.shape for c in each.shape.containers)
    version = _VERSION.search(images)
    available = deployment.condition("Available") if deployment else None
    return Settings(
        overcommit=factor if "overcommit" in asked else None,
        limits_queues=not plugins.keys().isdisjoint({"proportion", "capacity"}),
        limits_at_enqueue=not asked.isdisjoint({"proportion", "capacity"}),
        weighted="proportion" in plugins,
        hierarchy=plugins.get("capacity", _Plugin()).enable_hierarchy,
        gangs="gang" in plugins,
        job_order=tuple(name for name, each in plugins.items() if each.enable_job_order),
        evicts=not actions.isdisjoint({"reclaim", "preempt"}),
        version=tuple(map(int, version.groups())) if version else None,
        stopped=any(not each.count for each in pod_sets) or bool(available and not available.true),
    )
