"""Settings that are each valid, and together do nothing."""

from collections.abc import Iterator

from whyqueued.access.audience import Audience
from whyqueued.config.alerts import Rule
from whyqueued.config.root import Config
from whyqueued.services.alerts.routing import any_of


def mismatches(config: Config) -> Iterator[str]:
    yield from _unknown_clusters(config)
    yield from _unreachable_rules(config)
    yield from _blind_channels(config)
    alerts, access = config.alerts, config.access
    to_owners = alerts.idle_note_after or any(rule.owner for rule in alerts.rules)
    if to_owners and not (access.email_domain or any(p.owners for p in access.people.values())):
        yield "Only owners labelled with a whole address can get a DM. Set access.email_domain."
    if alerts.idle_note_after and not config.prometheus.url:
        yield "alerts.idle_note_after needs utilisation. Set prometheus.url."


def _unknown_clusters(config: Config) -> Iterator[str]:
    names = [each.name for each in config.clusters if each.name]
    if not names or len(names) < len(config.clusters):
        return  # One takes its name from its kubeconfig.
    choose = f"Choose from {', '.join(names)}."
    for channel, grants in config.access.channels.items():
        for grant in grants:
            if not any(map(Audience(grants=frozenset({grant})).sees_any, names)):
                yield f"access.channels.{channel} has {grant}, in no known cluster. {choose}"
    for number, rule in enumerate(config.alerts.rules):
        if not any(any_of(rule.clusters, name) for name in names):
            yield f"alerts.rules[{number}] names no known cluster. {choose}"


def _unreachable_rules(config: Config) -> Iterator[str]:
    for number, rule in enumerate(config.alerts.rules[:-1]):
        if _matches_everything(rule):
            yield f"alerts.rules[{number}] matches everything, so later rules never apply."
            return


def _matches_everything(rule: Rule) -> bool:
    return not (rule.clusters or rule.namespaces or rule.queues or rule.pools or rule.labels)


def _blind_channels(config: Config) -> Iterator[str]:
    """`doctor` finds a channel that has no namespaces at all when it asks Slack about it."""
    granted = {
        channel: {grant.rpartition("/")[2] for grant in grants}
        for channel, grants in config.access.channels.items()
    }
    for number, rule in enumerate(config.alerts.rules):
        seen = granted.get(rule.channel or "", {"*"})
        if "*" not in seen and not any(any_of(rule.namespaces, each) for each in seen):
            yield f"By access.channels, {rule.channel} may see none of alerts.rules[{number}]."
    if (on_call := config.alerts.on_call) and "*" not in granted.get(on_call.channel, {"*"}):
        yield f'On-call hears only of some namespaces. Set access.channels.{on_call.channel}: ["*"]'
