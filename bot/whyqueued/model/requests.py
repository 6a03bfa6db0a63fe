"""A pod's effective requests, as kube-scheduler 1.34 adds them up."""

from collections.abc import Iterable, Mapping
from fractions import Fraction

from msgspec.structs import replace

from whyqueued.model.pods import Container, PodShape
from whyqueued.model.quantities import Quantities, Resources, parse_quantity, to_amount

_Exact = dict[str, Fraction]


def with_requests(shape: PodShape) -> PodShape:
    """Call after changing containers, pod-level resources or overhead."""
    # The API server fills a missing request from the limit.
    needs = _peak((each, each.limits | each.requests) for each in shape.containers)
    for name, limit in _pod_level(shape.pod_limits).items():
        if name not in needs or name.startswith("hugepages-"):
            needs[name] = limit
    needs |= _pod_level(shape.pod_requests)
    return replace(shape, requests=_rounded(_add(needs, _exact(shape.overhead))))


def effective_limits(shape: PodShape) -> Resources:
    limits = _peak((each, each.limits) for each in shape.containers) | _pod_level(shape.pod_limits)
    overhead = {name: n for name, n in _exact(shape.overhead).items() if name in limits}
    return _rounded(_add(limits, overhead))


def larger_of(*written: Quantities) -> Quantities:
    names = {name for each in written for name in each}
    return {
        name: max((each[name] for each in written if name in each), key=parse_quantity)
        for name in sorted(names)
    }


def _peak(containers: Iterable[tuple[Container, Quantities]]) -> _Exact:
    running: _Exact = {}
    sidecars: _Exact = {}
    starting: _Exact = {}
    for container, written in containers:
        wanted = _exact(written)
        if container.sidecar:
            sidecars = _add(sidecars, wanted)
        elif container.init:
            # An init container runs beside the sidecars that are listed before it.
            starting = _larger(starting, _add(sidecars, wanted))
        else:
            running = _add(running, wanted)
    return _larger(_add(running, sidecars), starting)


def _pod_level(written: Quantities) -> _Exact:
    return {
        name: amount
        for name, amount in _exact(written).items()
        if name in ("cpu", "memory") or name.startswith("hugepages-")
    }


def _exact(written: Mapping[str, str]) -> _Exact:
    return {name: parse_quantity(text) for name, text in written.items()}


def _add(left: _Exact, right: _Exact) -> _Exact:
    return left | {name: left[name] + n if name in left else n for name, n in right.items()}


def _larger(left: _Exact, right: _Exact) -> _Exact:
    return left | {name: max(left.get(name, n), n) for name, n in right.items()}


def _rounded(exact: _Exact) -> Resources:
    return {name: to_amount(name, exact[name]) for name in sorted(exact) if exact[name] > 0}
