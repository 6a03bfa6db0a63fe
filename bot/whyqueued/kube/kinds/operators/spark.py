"""SparkApplications, whose pods are described in Spark's own units."""

import re
from datetime import datetime

import msgspec
from msgspec.structs import replace

from whyqueued.kube import wire
from whyqueued.kube.kinds.operators.gang import with_gang
from whyqueued.kube.kinds.operators.schedules import scheduled
from whyqueued.kube.kinds.operators.status import progress_of, refusal_in
from whyqueued.kube.pod_patch import patched
from whyqueued.kube.pod_spec import PodSpec, PodTemplate, WireContainer, WireResources, pod_set
from whyqueued.kube.wire import Kind, Object, Wire, WireQuantities
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType
from whyqueued.model.records import Labels

_GROUP = "sparkoperator.k8s.io"
_SIZE = re.compile(r"(\d{1,15})\s*([kmgt]?)i?b?")
_MEBIBYTES = {"k": 1 / 1024, "": 1, "m": 1, "g": 1 << 10, "t": 1 << 20}
_LEAST_OVERHEAD = 384


class _Gpu(Wire):
    name: str = ""
    quantity: int = 0


class _Role(PodSpec):
    """Shares `nodeSelector`, `affinity`, `tolerations` and more with a pod spec."""

    instances: int | None = None
    cores: int = 1
    core_request: str | int | float = ""
    core_limit: str | int | float = ""
    memory: str = "1g"
    memory_overhead: str = ""
    gpu: _Gpu | None = None
    service_account: str = ""
    labels: Labels = {}
    template: PodTemplate = msgspec.field(default_factory=PodTemplate)


class _Dynamic(Wire):
    enabled: bool = False
    min_executors: int = 0


class _BatchOptions(Wire):
    queue: str = ""


class _Spec(Wire):
    type: str = ""
    image: str = ""
    memory_overhead_factor: str = ""
    node_selector: Labels = {}
    batch_scheduler: str = ""
    batch_scheduler_options: _BatchOptions = msgspec.field(default_factory=_BatchOptions)
    driver: _Role = msgspec.field(default_factory=_Role)
    executor: _Role = msgspec.field(default_factory=_Role)
    dynamic_allocation: _Dynamic = msgspec.field(default_factory=_Dynamic)
    proxy_user: str = ""
    suspend: bool = False


class _State(Wire):
    state: str = ""
    error_message: str = ""


class _Status(Wire):
    application_state: _State = msgspec.field(default_factory=_State)
    last_submission_attempt_time: datetime | None = None


class _Application(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _mebibytes(size: str) -> int:
    found = _SIZE.fullmatch(size.strip().lower())
    if found is None:
        raise ValueError(f"{size[:40]!r} is not a Spark size such as 512m or 4g")
    return int(int(found[1]) * _MEBIBYTES[found[2]])


def _resources(spec: _Spec, role: _Role) -> WireResources:
    heap = _mebibytes(role.memory)
    factor = float(spec.memory_overhead_factor or (0.4 if spec.type in ("Python", "R") else 0.1))
    overhead = max(int(heap * factor), _LEAST_OVERHEAD)
    if role.memory_overhead:
        overhead = _mebibytes(role.memory_overhead)
    both: WireQuantities = {"memory": f"{heap + overhead}Mi"}
    if role.gpu and role.gpu.name:
        both[role.gpu.name] = role.gpu.quantity
    limits = both | {"cpu": role.core_limit} if role.core_limit else both
    return WireResources(both | {"cpu": role.core_request or role.cores}, limits)


def _pods(name: str, count: int, spec: _Spec, role: _Role) -> PodSetTemplate:
    container = WireContainer(f"spark-kubernetes-{name}", spec.image, _resources(spec, role))
    labels = role.template.metadata.labels | role.labels
    pod = PodSpec(
        containers=(container,),
        node_selector=spec.node_selector | role.node_selector,
        affinity=role.affinity,
        tolerations=role.tolerations,
        host_network=role.host_network,
        scheduler_name=role.scheduler_name or spec.batch_scheduler,
        priority_class_name=role.priority_class_name,
        service_account_name=role.service_account,
    )
    base = role.template.spec
    if base.containers and all(each.name != container.name for each in base.containers):
        # Spark takes the template's first container for its own.
        first, *others = base.containers
        base = replace(base, containers=(replace(first, name=container.name), *others))
    pod = replace(patched(base, pod), tolerations=base.tolerations + role.tolerations)
    template = PodTemplate(replace(role.template.metadata, labels=labels), pod)
    return pod_set(name, count, template, None, selects={"spark-role": name})


def _application(source: _Application) -> Controller:
    spec, state = source.spec, source.status.application_state
    count = 1 if spec.executor.instances is None else spec.executor.instances
    if spec.dynamic_allocation.enabled:
        count = spec.dynamic_allocation.min_executors
    # The rest of an error message is spark-submit's output, which quotes arguments.
    refusal = refusal_in(state.error_message)
    return Controller(
        **with_gang(source, spec.batch_scheduler_options.queue),
        kind="SparkApplication",
        group=_GROUP,
        conditions=refusal,
        pod_sets=(
            _pods("driver", 1, spec, spec.driver),
            replace(_pods("executor", count, spec, spec.executor), deferred=True),
        ),
        progress=progress_of(
            state.state,
            succeeded=["COMPLETED", "SUCCEEDING"],
            failed=["FAILED", "FAILING"],
        ),
        status=state.state,
        message=refusal[0].message if refusal else "",
        started=wire.epoch(source.status.last_submission_attempt_time),
        suspended=spec.suspend,
        suspend_path="/spec/suspend",
        cooperative=True,
        pod_labels={f"{_GROUP}/app-name": source.metadata.name},
        work_type=WorkType.TRAINING,
        user=spec.proxy_user,
    )


KINDS = (
    Kind(_GROUP, "SparkApplication", "sparkapplications", _Application, _application),
    scheduled(_GROUP, "ScheduledSparkApplication"),
)
