"""InferenceServices, and the Knative objects between them and their Deployments."""

from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec.structs import replace

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.status import Status, state_of
from whyqueued.kube.pod_patch import as_pod_spec
from whyqueued.kube.pod_spec import PodSpec, PodTemplate, WireContainer, WireResources, pod_set
from whyqueued.kube.wire import Kind, Object, Wire, WireQuantities
from whyqueued.model.controllers import Controller, PodSetTemplate, Progress, WorkType
from whyqueued.model.quantities import is_accelerator
from whyqueued.model.runtimes import NO_SERVING_RUNTIME

_GROUP = "serving.kserve.io"
_KNATIVE = "serving.knative.dev"
_DEFAULTS: WireQuantities = {"cpu": "1", "memory": "2Gi"}


class _Workers(PodSpec):
    pipeline_parallel_size: int = 1
    tensor_parallel_size: int = 1


class _Component(PodSpec):
    min_replicas: int = 1
    worker_spec: _Workers | None = None
    model: WireContainer | None = None
    # Before `model`, the server's container stood under the name of its framework.
    sklearn: WireContainer | None = None
    xgboost: WireContainer | None = None
    tensorflow: WireContainer | None = None
    pytorch: WireContainer | None = None
    triton: WireContainer | None = None
    onnx: WireContainer | None = None
    huggingface: WireContainer | None = None
    pmml: WireContainer | None = None
    lightgbm: WireContainer | None = None
    paddle: WireContainer | None = None
    art: WireContainer | None = None

    @property
    def server(self) -> WireContainer | None:
        written = msgspec.structs.astuple(self)
        return next((each for each in written if isinstance(each, WireContainer)), None)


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


def _pod_sets(name: str, component: _Component) -> Iterator[PodSetTemplate]:
    """What KServe would make of it; the Deployment, once there is one, knows better."""
    main, *others = component.containers or (WireContainer("kserve-container"),)
    if server := component.server:
        main, others = replace(server, name="kserve-container"), [*component.containers]
    written = main.resources or WireResources()
    main = replace(
        main, resources=WireResources(_DEFAULTS | written.requests, _DEFAULTS | written.limits)
    )
    if workers := component.worker_spec:
        worker = next(iter(workers.containers), WireContainer("worker-container"))
        count, main, worker = _across_nodes(workers, main, worker)
    spec = replace(as_pod_spec(component), containers=(main, *others))
    pods = pod_set(
        name, component.min_replicas, PodTemplate(spec=spec), None, selects={"component": name}
    )
    is_pod_spec = component.containers and not server and not workers
    yield replace(pods, path=f"/spec/{name}") if is_pod_spec else pods
    if workers:
        template = PodTemplate(spec=replace(as_pod_spec(workers), containers=(worker,)))
        selects = {"component": name, "multinode/role": "worker"}
        yield pod_set("worker", count * component.min_replicas, template, None, selects=selects)


def _across_nodes(
    workers: _Workers, head: WireContainer, worker: WireContainer
) -> tuple[int, WireContainer, WireContainer]:
    """How many workers there are, and both containers with their share of all the GPUs."""
    total = workers.pipeline_parallel_size * workers.tensor_parallel_size
    (name, in_head), (of_worker, each) = _gpus(head), _gpus(worker)
    if in_head >= total:
        return 0, head, worker
    # Where they state none, each has one GPU.
    count = -(-total // each) - 1 if each else total - (in_head or 1)
    in_head = in_head or total - count * (each or 1)
    return (
        count,
        _with(head, name or of_worker, in_head),
        _with(worker, of_worker or name, each or 1),
    )


def _gpus(container: WireContainer) -> tuple[str, int]:
    written = container.resources or WireResources()
    amounts = (written.limits | written.requests).items()
    return next(((name, int(n)) for name, n in amounts if is_accelerator(name)), ("", 0))


def _with(container: WireContainer, resource: str, gpus: int) -> WireContainer:
    written, asked = container.resources or WireResources(), {resource or "nvidia.com/gpu": gpus}
    resources = WireResources(written.requests | asked, written.limits | asked)
    return replace(container, resources=resources)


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
        pod_sets=tuple(
            s for name, each in components.items() if each for s in _pod_sets(name, each)
        ),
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
