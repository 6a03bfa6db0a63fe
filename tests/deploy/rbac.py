"""Writes the RBAC files from the kinds that are read: `python -m tests.deploy.rbac`."""

from collections import defaultdict

import yaml

from tests.support.chart import DEPLOY, rights
from whyqueued.kube.kinds import KINDS

RULES, PLAIN = DEPLOY / "chart" / "rules.yaml", DEPLOY / "rbac.yaml"
_HEADER = "# Written by `python -m tests.deploy.rbac` from the kinds that are read.\n"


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


def _write(path, documents):
    text = yaml.safe_dump_all(documents, default_flow_style=None, sort_keys=False, width=96)
    path.write_text(_HEADER + text)


if __name__ == "__main__":
    _write(RULES, [rules()])
    _write(PLAIN, rights())
