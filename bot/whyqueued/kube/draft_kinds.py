"""Reads a user's own manifest further than the cluster's objects are read."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from whyqueued.model.controllers import Controller, PodSetTemplate
from whyqueued.model.pods import PodShape
from whyqueued.model.quantities import is_accelerator

_RUNS = {
    "WorkflowTemplate": ("Workflow", None),
    "ClusterWorkflowTemplate": ("Workflow", None),
    "CronWorkflow": ("Workflow", "workflowSpec"),
    "ScheduledSparkApplication": ("SparkApplication", "template"),
}
"""The kind of their runs, and the field of `spec` that holds a run's own."""
_REQUEST = re.compile(r"([\w.-]+\.\w+/[\w.-]+)\\?[\"']?\s*:\s*\\?[\"']?(?:[1-9]|\{\{)")
_BORROWS_STEPS = ("workflowTemplateRef", "templateRef")
_NOT_RESOURCES = ("metadata", "nodeSelector", "matchLabels", "labels", "annotations")


def one_run(manifest: dict[str, Any]) -> dict[str, Any]:
    """A template or a schedule is judged by the run that it would start."""
    kind, field = _RUNS.get(manifest["kind"], (None, None))
    if kind is None or not isinstance(spec := manifest.get("spec"), dict):
        return manifest
    return manifest | {"kind": kind, "spec": spec.get(field) if field else spec}


def with_doubts(top: Controller, manifest: dict[str, Any]) -> Controller:
    """Marks a manifest that names GPUs which no pod set has, or takes its pods from elsewhere."""
    if top.opaque:
        found = (
            PodSetTemplate(name=f"pod-{n}", count=1, shape=s) for n, s in enumerate(top.embedded, 1)
        )
        return replace(top, pod_sets=tuple(found), partly_read=True)
    shapes = [each.shape or PodShape() for each in top.pod_sets]
    known = {name for s in shapes for c in s.containers for name in (*c.requests, *c.limits)}
    named = set(_mentions(manifest))
    missed = not top.pod_sets or any(is_accelerator(each) for each in named - known)
    return replace(
        top, partly_read=top.partly_read or missed or not named.isdisjoint(_BORROWS_STEPS)
    )


def _mentions(value: Any) -> Iterator[str]:
    """Keys with a value, in embedded manifests too."""
    if isinstance(value, str):
        yield from _REQUEST.findall(value)
    elif isinstance(value, list):
        yield from (name for each in value for name in _mentions(each))
    elif isinstance(value, dict):
        for key, each in value.items():
            if key not in _NOT_RESOURCES and each not in (0, "0"):
                yield key
                yield from _mentions(each)
