"""Requests that are legal and surely not meant, and values that the user never wrote."""

from collections.abc import Iterator

from msgspec.structs import replace

from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.defaults import limits_in
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.causes import Trait, Verdict
from whyqueued.model.findings import Fact, Finding
from whyqueued.model.pods import Container, Pod, PodShape
from whyqueued.model.quantities import is_bytes, parse_amount, parse_quantity

# Container runtimes refuse to start a container with less.
_LEAST_MEMORY = 6 << 20


class TinyMemory(Fact, frozen=True):
    container: str
    resource: str
    written: str
    bytes: int


class Unwritten(Fact, frozen=True):
    origin: str
    """`limit`, `LimitRange`, `RuntimeClass`, `container`, `init`, `sum`, `cores`, `selector` or
    `hostNetwork`."""
    name: str = ""
    resource: str = ""
    value: str = ""


def tiny_amounts(shape: PodShape) -> Iterator[TinyMemory]:
    """`4096m` is four bytes, and so is `4`."""
    for container in shape.containers:
        for resource, written in dict.fromkeys(
            [*container.limits.items(), *container.requests.items()]
        ):
            amount = parse_amount(resource, written)
            if is_bytes(resource) and 0 < amount < _LEAST_MEMORY and written[-1] in "m0123456789":
                yield TinyMemory(container.name, resource, written, int(parse_quantity(written)))


def tiny_memory(pod: Pod, found: Finding) -> Finding:
    """A memory limit of a few bytes breaks a start in ways whose messages blame the node."""
    limited = {each.name for each in pod.shape.containers if "memory" in each.limits}
    for tiny in tiny_amounts(pod.shape):
        is_limit = tiny.resource == "memory" and tiny.container in limited
        if is_limit and not found.cause.has(Trait.ANY_MEMORY):
            return replace(found, fact=tiny, verdict=Verdict.CHANGE_JOB, never=True, culprit=None)
    return found


def unwritten_values(case: Case, pod_set: PodSet) -> Iterator[Unwritten]:
    shape = pod_set.pod.shape
    written = pod_set.written.shape if pod_set.written else None
    if shape.overhead:
        added = ", ".join(f"{name} {value}" for name, value in shape.overhead.items())
        yield Unwritten("RuntimeClass", shape.runtime_class, value=added)
    if shape.host_network and shape.host_ports:
        yield Unwritten("hostNetwork", value=", ".join(str(each.port) for each in shape.host_ports))
    yield from _init_peaks(shape)
    yield from _sums(shape)
    for container in shape.containers:
        cpu = container.requests.get("cpu", "")
        if cpu.isdecimal() and cpu.endswith(("00", "50")) and len(cpu) > len("50"):
            yield Unwritten("cores", container.name, "cpu", cpu)
    if written is None:
        return
    for key in sorted(shape.node_selector.keys() - written.node_selector.keys()):
        yield Unwritten("selector", value=f"{key}={shape.node_selector[key]}")
    by_name = {each.name: each for each in written.containers}
    for container in shape.containers:
        if container.name not in by_name:
            yield Unwritten("container", container.name)
        else:
            yield from _defaulted(case, container, by_name[container.name])


def _init_peaks(shape: PodShape) -> Iterator[Unwritten]:
    lasting = [each for each in shape.containers if each.sidecar or not each.init]
    for container in shape.containers:
        for resource, value in container.requests.items() if container not in lasting else ():
            others = sum(parse_amount(resource, c.requests.get(resource, "0")) for c in lasting)
            if parse_amount(resource, value) > others:
                yield Unwritten("init", container.name, resource, value)


def _sums(shape: PodShape) -> Iterator[Unwritten]:
    lasting = [each for each in shape.containers if each.sidecar or not each.init]
    for resource in () if shape.pod_requests else shape.requests:
        asked = [(each.name, (each.limits | each.requests).get(resource)) for each in lasting]
        if len(parts := [f"{name}: {value}" for name, value in asked if value]) > 1:
            yield Unwritten("sum", resource=resource, value=", ".join(parts))


def _defaulted(case: Case, container: Container, written: Container) -> Iterator[Unwritten]:
    for resource in sorted(container.requests.keys() - written.requests.keys()):
        value = container.requests[resource]
        if resource in written.limits:
            if resource in ("cpu", "memory"):
                yield Unwritten("limit", container.name, resource, value)
            continue
        for source, limit in limits_in(case.snapshot, case.workload.namespace):
            if resource in limit.default_request | limit.default | limit.max | limit.min:
                yield Unwritten("LimitRange", source.name, resource, value)
                break
