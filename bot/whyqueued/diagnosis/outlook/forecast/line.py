"""The line as plain numbers, which a forecast can step over thousands of times.

Nodes, quotas, queues and shapes are known by their position in the `Capacity` or `Line`.
"""

from math import inf
from typing import NamedTuple

NONE = -1
"""In place of a position: no parent, no quota, no queue or no shape."""

Charge = tuple[int, float]
"""A quota, and the GPUs charged to it."""
Binding = tuple[int, int, int, int]
"""A node, and the GPUs, CPU and memory held on it."""


class GpuQuota(NamedTuple):
    """One flavor of a queue or cohort, or a namespace's or person's quota."""

    nominal: float
    parent: int = NONE
    borrowing_limit: float = inf
    lending_limit: float = inf
    weight: float = 1


class NodeRoom(NamedTuple):
    gpus: int
    cpu: int = 0
    memory: int = 0


class Capacity(NamedTuple):
    nodes: tuple[NodeRoom, ...]
    """What is free at the start."""
    quotas: tuple[GpuQuota, ...] = ()
    strict: tuple[bool, ...] = ()
    """For each queue, whether nothing may overtake its first in line."""
    spreads: bool = False
    """A pod goes to the emptiest node that takes it, and otherwise to the fullest."""


class Pods(NamedTuple):
    replicas: int
    nodes: int
    """Bit N is set if node N passes the filters which no other job's end can change."""
    gpus: int
    cpu: int = 0
    memory: int = 0
    one_per_node: bool = False


class Flavor(NamedTuple):
    quota: int
    pods: tuple[Pods, ...]


class Shape(NamedTuple):
    gpus: float
    """What admission charges."""
    flavors: tuple[Flavor, ...]
    """In the order in which its queue tries them."""
    queue: int = NONE
    other_quotas: tuple[int, ...] = ()
    gang: bool = False
    """Its pods are bound together or not at all. Otherwise each keeps the room that it gets."""
    quota_when_placed: int = NONE
    """One that is charged only once it has nodes. The least used for its weight goes first."""


class Job(NamedTuple):
    shape: int = NONE
    """`NONE` for a job that runs already."""
    priority: int = 0
    arrives: float = 0.0
    """In seconds from the start."""
    charges: tuple[Charge, ...] = ()
    bindings: tuple[Binding, ...] = ()


Arrival = tuple[Job, float]
"""A job that is submitted later, and its run time."""


class Line(NamedTuple):
    capacity: Capacity
    shapes: tuple[Shape, ...]
    jobs: tuple[Job, ...]
    """In order of arrival. Among equal priorities, an earlier one goes first."""
