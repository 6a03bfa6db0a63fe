"""Kubeflow Notebooks."""

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.status import Status, state_of
from whyqueued.kube.pod_spec import PodTemplate, pod_set
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.controllers import Controller, WorkType


class _Spec(Wire):
    template: PodTemplate = msgspec.field(default_factory=PodTemplate)


class _Notebook(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: Status | None = None


def _notebook(source: _Notebook) -> Controller:
    return Controller(
        **wire.identity(source),
        **state_of(source.status),
        kind="Notebook",
        group="kubeflow.org",
        pod_sets=(pod_set("main", 1, source.spec.template, "/spec/template"),),
        suspended="kubeflow-resource-stopped" in source.metadata.annotations,
        pod_labels={"notebook-name": source.metadata.name},
        work_type=WorkType.DEVELOPMENT,
    )


KINDS = (Kind("kubeflow.org", "Notebook", "notebooks", _Notebook, _notebook),)
