"""InferenceServices, and the Knative objects between them and their Deployments."""

from functools import partial

import msgspec
from msgspec.structs import replace

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.status import Status, state_of
from whyqueued.kube.pod_spec import PodSpec, PodTemplate, WireContainer, WireResources, pod_set
from whyqueued.kube.wire import Kind, Object, Wire, WireQuantities
from whyqueued.model.controllers import Controller, PodSetTemplate, Progress, WorkType
from whyqueued.model.runtimes import NO_SERVING_RUNTIME

_GROUP = "serving.kserve.io"
_KNATIVE = "serving.knative.dev"
_DEFAULTS: WireQuantities = {"cpu": "1", "memory": "2Gi"}


class _Component(PodSpec):
    min_replicas: int = 1
    model: WireContainer | None = None


class _Spec(Wire):
    predictor: _Component | None = None
    transformer: _Component | None = None
    explainer: _Component | None = None


class _Failure(Wire):
    reason: str = ""


class _ModelStatus(Wire):
    last_failure_info: _Failure = msgspec.field(default_factory=_Failure)


class _Status(Status):
    model_status: _ModelStatus = msgspec.field(default_factory=_ModelStatus)


class _InferenceService(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _pods(name: str, component: _Component) -> PodSetTemplate:
    """What KServe would make of it; the Deployment, once there is one, knows better."""
    main, *others = component.containers or (WireContainer("kserve-container"),)
    if component.model:
        main, others = replace(component.model, name="kserve-container"), [*component.containers]
    written = main.resources or WireResources()
    filled = WireResources(_DEFAULTS | written.requests, _DEFAULTS | written.limits)
    fields = {field: getattr(component, field) for field in PodSpec.__struct_fields__}
    spec = replace(PodSpec(**fields), containers=(replace(main, resources=filled), *others))
    pods = pod_set(
        name, component.min_replicas, PodTemplate(spec=spec), None, selects={"component": name}
    )
    is_pod_spec = component.containers and not component.model
    return replace(pods, path=f"/spec/{name}") if is_pod_spec else pods


def _inference_service(source: _InferenceService) -> Controller:
    components = msgspec.structs.asdict(source.spec)
    stop = wire.kept_annotations(source.metadata).get(f"{_GROUP}/stop", "")
    state = state_of(source.status)
    # The failure's message may be the model server's own output.
    if (reason := source.status.model_status.last_failure_info.reason) in NO_SERVING_RUNTIME:
        state["status"] = reason
        state["progress"] = Progress.ACTIVE
    return Controller(
        **wire.identity(source),
        **state,
        kind="InferenceService",
        group=_GROUP,
        pod_sets=tuple(_pods(name, each) for name, each in components.items() if each),
        suspended=stop.lower() == "true",
        pod_labels={f"{_GROUP}/inferenceservice": source.metadata.name},
        work_type=WorkType.INFERENCE,
    )


class _Link(Object):
    status: Status | None = None


def _knative(kind: str, source: _Link) -> Controller:
    return Controller(
        **wire.identity(source),
        **state_of(source.status),
        kind=kind,
        group=_KNATIVE,
        on_demand=True,
        keeps_old_pods=kind == "Configuration",
        pod_labels={f"{_KNATIVE}/{kind.lower()}": source.metadata.name},
        work_type=WorkType.INFERENCE,
    )


KINDS = (
    Kind(_GROUP, "InferenceService", "inferenceservices", _InferenceService, _inference_service),
    *(
        Kind(_KNATIVE, kind, f"{kind.lower()}s", _Link, partial(_knative, kind))
        for kind in ("Service", "Configuration", "Revision")
    ),
)
