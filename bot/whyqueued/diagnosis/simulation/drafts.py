"""Work that has not been submitted: a manifest, or a shape such as `2x8 h100`."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.diagnosis.scheduler.filters.taints import Untolerated
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import workload_of
from whyqueued.errors import UserError
from whyqueued.model.causes import Cause
from whyqueued.model.controllers import Controller, PodSetTemplate, WorkType
from whyqueued.model.nodes import Node
from whyqueued.model.pods import Container, Pod, PodShape
from whyqueued.model.quantities import Quantities, is_accelerator, parse_quantity
from whyqueued.model.records import Value
from whyqueued.model.requests import with_requests
from whyqueued.model.selectors import NodeTerm, Requirement, Toleration
from whyqueued.model.snapshot import Snapshot

MAX_REPLICAS = 10_000

_USAGE = "Give a shape as `2x8 h100`: replicas, GPUs in each, and a GPU model or pool."
_SHAPE = re.compile(
    r"(?:(?P<replicas>\d{1,9}) ?[x×*] ?(?=[\d.]))?(?P<gpus>\d{0,6}\.?\d{1,6})"
    r"(?:(?: ?[x×*] ?| )(?P<model>[a-z0-9][\w./ -]*))?",
    re.ASCII,
)
_SETTINGS = {"cpu": "cpu", "cpus": "cpu", "memory": "memory", "mem": "memory"}
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


class Shape(Value, frozen=True, kw_only=True):
    replicas: int
    gpus: str
    model: str = ""
    requests: Quantities = {}
    queue: str = ""
    type: WorkType = WorkType.TRAINING

    @property
    def name(self) -> str:
        return f"{self.replicas}x{self.gpus} {self.model or 'GPU'}"


def draft_case(snapshot: Snapshot, top: Pod | Controller, policy: Policy) -> Case:
    workload = workload_of(snapshot, top, draft=True, policy=policy)
    return Case(snapshot=snapshot, workload=workload, policy=policy, draft=True)


def parse_shape(words: Sequence[str]) -> Shape:
    """Also takes `cpu=`, `memory=`, `queue=` and `type=`."""
    words = " ".join(words)[:300].split()
    text = " ".join(word for word in words if "=" not in word).lower()
    match = _SHAPE.fullmatch(re.sub(r" ?(?<![a-z/-])gpus?\b(?!-)", "", text).strip())
    if match is None:
        raise UserError(_USAGE)
    shape = Shape(
        replicas=int(match["replicas"] or 1), gpus=match["gpus"], model=match["model"] or ""
    )
    if not 0 < shape.replicas <= MAX_REPLICAS or not parse_quantity(shape.gpus):
        raise UserError(f"A shape has from 1 to {MAX_REPLICAS:,} replicas, each with a GPU.")
    for key, _, value in (word.partition("=") for word in words if "=" in word):
        shape = _with_setting(shape, key.lower(), value)
    return shape


def shape_case(
    snapshot: Snapshot, shape: Shape, policy: Policy, namespace: str, owner: str | None
) -> Case | None:
    """`None` if the cluster has no such GPU model or pool."""
    nodes, terms = _selection(snapshot, shape.model, policy)
    if shape.model and not nodes and snapshot.nodes:
        return None
    offered = Counter(
        r for node in nodes for r, n in node.capacity.items() if n and is_accelerator(r)
    )
    named = [name for name in offered if shape.model and name.endswith(shape.model)]
    gpus = {
        next(
            iter(named), max(offered, key=offered.__getitem__, default="nvidia.com/gpu")
        ): shape.gpus
    }
    # Any GPU job's template tolerates the taints that only keep other work off GPU nodes.
    markers = {t.key for node in nodes for t in node.taints if Untolerated(t).marks_gpu_node}
    pod = PodShape(
        containers=(Container("main", requests=shape.requests | gpus, limits=gpus),),
        node_affinity=terms,
        tolerations=tuple(Toleration(key, "Exists") for key in sorted(markers)),
    )
    replicas = PodSetTemplate(
        name="main",
        count=shape.replicas,
        shape=with_requests(pod),
        path="/spec/template/spec",
        count_paths=("/spec/parallelism",),
    )
    top = Controller(
        kind="Job",
        group="batch",
        name=shape.name,
        namespace=namespace,
        labels={_QUEUE_LABEL: shape.queue} if shape.queue else {},
        pod_sets=(replicas,),
        cooperative=True,
        work_type=shape.type,
        user=owner or "",
    )
    case = draft_case(snapshot, top, policy)
    # A shape states no limits, and the manifest that follows it will.
    return case.waiving(Cause.REQUESTS_NOT_ALLOWED)


def gpu_models(snapshot: Snapshot) -> set[str]:
    return {model for state in snapshot.nodes.values() if (model := state.node.gpu_model)}


def _with_setting(shape: Shape, key: str, value: str) -> Shape:
    if key == "queue":
        return replace(shape, queue=value.lower())
    if key == "type" and value.lower() in tuple(WorkType):
        return replace(shape, type=WorkType(value.lower()))
    if key not in _SETTINGS:
        raise UserError(
            "After a shape, give only `cpu=16`, `memory=64Gi`, `queue=NAME` or "
            "`type=` training, inference or development."
        )
    value = re.sub(r"(?<=\d)([kmgt])i?b$|(?<=\d)([kgt])i$", _binary_unit, value, flags=re.I)
    try:
        if parse_quantity(value) < 0:
            raise ValueError(value)
    except ValueError:
        raise UserError(f"Give {_SETTINGS[key]} as a quantity, such as `16` or `64Gi`.") from None
    return replace(shape, requests=shape.requests | {_SETTINGS[key]: value})


def _binary_unit(typed: re.Match[str]) -> str:
    return f"{(typed[1] or typed[2]).upper()}i"


def _selection(
    snapshot: Snapshot, model: str, policy: Policy
) -> tuple[list[Node], tuple[NodeTerm, ...] | None]:
    nodes = [state.node for state in snapshot.nodes.values()]
    if not model:
        return nodes, None
    if suited := [node for node in nodes if _is_model(model, node.gpu_model or "")]:
        values: dict[str, set[str]] = {}
        for node in suited:
            values.setdefault(node.model_label or "", set()).add(node.gpu_model or "")
        rules = (
            Requirement(key, "In", tuple(sorted(each))) for key, each in sorted(values.items())
        )
        return suited, tuple(NodeTerm(labels=(rule,)) for rule in rules)
    if suited := [
        node for node in nodes if any(r.endswith(model) and "/" in r for r in node.capacity)
    ]:
        return suited, None
    pool_of = pools_of(snapshot, policy).of_node
    suited = [node for node in nodes if pool_of[node.name].lower() == model]
    suited = suited or [node for node in nodes if _is_model(model, pool_of[node.name])]
    by_name = Requirement("metadata.name", "In", tuple(node.name for node in suited))
    return suited, (NodeTerm(fields=(by_name,)),) if suited else None


def _is_model(typed: str, label: str) -> bool:
    """By whole words, since an A10 is no A100. People also write `h100s`."""
    words = set(re.split(r"[^a-z0-9]+", label.lower()))
    wanted = set(re.split(r"[^a-z0-9]+", typed))
    return wanted <= words or (typed != "l40s" and {w.removesuffix("s") for w in wanted} <= words)
