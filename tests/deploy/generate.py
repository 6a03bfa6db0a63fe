"""Writes the RBAC files and the chart's schema from the code: `python -m tests.deploy.generate`."""

import json
from collections import defaultdict

import yaml

from tests.support.chart import DEPLOY, rights
from whyqueued.config.schema import config_schema
from whyqueued.kube.kinds import KINDS

RULES, PLAIN = DEPLOY / "chart" / "rules.yaml", DEPLOY / "rbac.yaml"
SCHEMA = DEPLOY / "chart" / "values.schema.json"
MEND = "run `python -m tests.deploy.generate`"
_HEADER = "# Written by `python -m tests.deploy.generate` from the kinds that are read.\n"


def rules():
    plurals, named = defaultdict(set), []
    for kind in KINDS:
        if kind.names:
            names = sorted({name for _, name in kind.names})
            named.append(_rule(kind.group, [kind.plural], ["get"]) | {"resourceNames": names})
        else:
            plurals[kind.group].add(kind.plural)
    return [
        *(_rule(group, plurals[group], ["get", "list", "watch"]) for group in sorted(plurals)),
        *named,
        _rule("authorization.k8s.io", ["subjectaccessreviews"], ["create"]),
    ]


def _rule(group, plurals, verbs):
    return {"apiGroups": [group], "resources": sorted(plurals), "verbs": verbs}


def values_schema():
    """The part under `config` is generated. The rest is kept as it is written."""
    schema = json.loads(SCHEMA.read_text())
    schema["properties"]["config"] = {k: v for k, v in config_schema().items() if k != "$schema"}
    return schema


def _compact(value, indent=""):
    """JSON with whatever fits on one line kept on one."""
    line = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict) or len(indent + line) <= 80:
        return line
    inner = indent + "  "
    members = (f"{inner}{json.dumps(key)}: {_compact(each, inner)}" for key, each in value.items())
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


def _write(path, documents):
    text = yaml.safe_dump_all(documents, default_flow_style=None, sort_keys=False, width=96)
    path.write_text(_HEADER + text)


if __name__ == "__main__":
    SCHEMA.write_text(_compact(values_schema()) + "\n")
    _write(RULES, [rules()])
    _write(PLAIN, rights())
