"""Who should hear about a wait, and from when."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol

from whyqueued.config.alerts import AlertsConfig, Rule
from whyqueued.config.section import seconds
from whyqueued.model.causes import Verdict
from whyqueued.services.alerts.records import Destination, Episode, ExpiringOrder, Wait, Workload


class Reach(Protocol):
    def may_see(self, destination: Destination, workload: Workload) -> bool: ...

    def user_of(self, owner: str) -> str | None: ...


class Route(NamedTuple):
    channel: str | None
    """None for the owner's direct messages."""
    mention: str | None = None
    ping_owner: bool = False


def routes(episode: Episode, wait: Wait, config: AlertsConfig, now: float) -> Iterator[Route]:
    """Those that are due. Whether their readers may see the work is a separate question."""
    rule = next((rule for rule in config.rules if _matches(rule, wait)), None)
    if rule and rule.mute:
        return
    verdict = wait.reason.verdict
    lasted = now - episode.verdict_since >= seconds(config.early_after)
    if config.on_call and verdict is Verdict.NEEDS_ADMIN and lasted:
        yield Route(config.on_call.channel, config.on_call.mention)
    early = wait.reason.needs_action and lasted
    if rule is None or not (early or now - episode.since >= seconds(rule.after)):
        return
    if rule.channel:
        yield Route(rule.channel, ping_owner=verdict is Verdict.CHANGE_JOB and not rule.owner)
    if rule.owner:
        yield Route(None)


def order_channels(order: ExpiringOrder, config: AlertsConfig) -> set[str]:
    """On-call and the pool's own rules; failing those, the rules that cover every pool."""
    ruled = [(rule.channel, rule.pools) for rule in config.rules if rule.channel]
    channels = {channel for channel, pools in ruled if pools and any_of(pools, order.pool)}
    if config.on_call:
        channels.add(config.on_call.channel)
    return channels or {channel for channel, pools in ruled if not pools}


def _matches(rule: Rule, wait: Wait) -> bool:
    return (
        any_of(rule.clusters, wait.workload.cluster)
        and any_of(rule.namespaces, wait.workload.ref.namespace)
        and any_of(rule.queues, wait.queue)
        and any_of(rule.pools, wait.pool)
        and all(any_of((value,), wait.labels.get(name)) for name, value in rule.labels.items())
    )


def any_of(patterns: tuple[str, ...], value: str | None) -> bool:
    if not patterns:
        return True
    return value is not None and any(fnmatchcase(value.lower(), p.lower()) for p in patterns)
