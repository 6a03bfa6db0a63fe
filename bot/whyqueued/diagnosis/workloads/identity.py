"""Whose work it is, and of what type."""

from collections.abc import Sequence

from whyqueued.config.policy import Policy
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType
from whyqueued.model.pods import Pod

OPERATORS_OWNER_KEYS = (
    "notebooks.kubeflow.org/creator",
    "hub.jupyter.org/username",
    "workflows.argoproj.io/creator-email",
    "workflows.argoproj.io/creator",
    "skypilot-user",
)
_TYPE_BY_MARK = {
    ("component", "singleuser-server"): WorkType.DEVELOPMENT,
    ("operation.polyaxon.com/kind", "service"): WorkType.DEVELOPMENT,
}
_DEVELOPMENT_NAMES = ("jupyter", "notebook", "vscode", "code-server", "workbench", "rstudio")


def owner_of(policy: Policy, top: Pod | Controller, pods: Sequence[Pod] = ()) -> str | None:
    """For routing and declared quotas only: anyone can write any label."""
    templates = top.pod_sets if isinstance(top, Controller) else ()
    sources: list[Pod | Controller | PodSetTemplate] = [top, *templates, *pods[:1]]
    for keys in (policy.owner_labels, OPERATORS_OWNER_KEYS):
        for source in sources:
            for key in keys:
                # A label may be a slug of the name that the annotation spells out.
                if owner := source.annotations.get(key) or source.labels.get(key):
                    return owner
    return (top.user or None) if isinstance(top, Controller) else None


def type_of(policy: Policy, top: Pod | Controller, pods: Sequence[Pod] = ()) -> WorkType:
    marks = top.annotations | top.labels
    for pod in pods[:1]:
        marks = pod.annotations | pod.labels | marks
    kind = top.ref.kind
    for rule in policy.workload_types:
        if (rule.kind or kind).lower() == kind.lower() and rule.labels.items() <= marks.items():
            return rule.type
    if marked := next((t for mark, t in _TYPE_BY_MARK.items() if mark in marks.items()), None):
        return marked
    long_lived = kind in ("Pod", "StatefulSet", "Deployment")
    if long_lived and any(word in top.name for word in _DEVELOPMENT_NAMES):
        return WorkType.DEVELOPMENT
    return (top.work_type if isinstance(top, Controller) else None) or WorkType.TRAINING
