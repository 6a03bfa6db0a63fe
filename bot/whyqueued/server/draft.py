"""Drafts a commented configuration from what the clusters hold."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from textwrap import indent
from urllib.parse import quote

import msgspec
import yaml

from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.policy import Policy
from whyqueued.config.slack import UNFILLED_CHANNEL
from whyqueued.render.phrases import plain
from whyqueued.render.templates import environment
from whyqueued.services.survey import Survey


def draft_config(
    clusters: Sequence[tuple[ClusterConfig, Survey]], channel: str | None, for_helm: bool
) -> str:
    """For Helm it is the chart's values, in which the bot reads the cluster that it runs in."""
    surveys = [survey for _, survey in clusters]
    owner_keys = sum((each.owner_keys() for each in surveys), Counter[str]())
    owned = Policy(owner_labels=tuple(owner_keys))
    namespaces = sum((each.gpu_namespaces() for each in surveys), Counter[str]())
    with_any_work = {each.top.namespace for survey in surveys for each in survey.workloads}
    template = environment().get_template("init/config.yaml.j2")
    text = template.render(
        literal=_literal,
        plain=plain,
        for_helm=for_helm,
        clusters=[
            _settings(cluster, for_helm and not n) for n, (cluster, _) in enumerate(clusters)
        ],
        surveys=surveys,
        unread=sorted({u.kind for s in surveys for u in s.snapshot.unread if u.ref is None}),
        channel=channel or UNFILLED_CHANNEL,
        unfilled=channel is None,
        namespaces=sorted(namespaces.items()),
        other_namespaces=sorted(n for n in with_any_work if not n.startswith("kube-")),
        owner_keys=owner_keys.most_common(),
        workloads=namespaces.total(),
        owned=sum(1 for each in surveys for _ in each.owners(owned)),
        manifest_link=manifest_link(),
    )
    body = f"config:\n{indent(text, '  ')}" if for_helm else text
    return body.rstrip() + "\n"


def manifest_link() -> str:
    """Opens Slack's "Create an app" with the Socket Mode manifest filled in."""
    manifest = yaml.safe_load((files("whyqueued.slack_manifests") / "socket-mode.yaml").read_text())
    packed = quote(json.dumps(manifest, separators=(",", ":")), safe="")
    return f"https://api.slack.com/apps?new_app=1&manifest_json={packed}"


def _settings(cluster: ClusterConfig, runs_there: bool) -> dict[str, object]:
    if runs_there:
        cluster = ClusterConfig(name=cluster.name, region=cluster.region)
    return {key: value for key, value in msgspec.to_builtins(cluster).items() if value}


def _literal(value: object) -> str:
    """On one line, and quoted where YAML would read a name such as `no` or `1e3` otherwise."""

    class Dumper(yaml.SafeDumper):
        pass

    def text(dumper: yaml.SafeDumper, value: str) -> yaml.ScalarNode:
        # Helm reads more as numbers and truth values than PyYAML does.
        bare = value.isprintable() and value[:1].isalpha() and value.lower() not in ("y", "n")
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, None if bare else '"')

    Dumper.add_representer(str, text)
    listed = yaml.dump(
        [value], Dumper=Dumper, default_flow_style=True, sort_keys=False, width=sys.maxsize
    )
    return listed.strip()[1:-1]
