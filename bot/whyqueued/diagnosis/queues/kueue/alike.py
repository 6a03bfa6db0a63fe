"""Workloads that ask for the same, so that one answer serves them all."""

from whyqueued.model.caches import ByIdentity
from whyqueued.model.kueue import KueueWorkload


class Alike:
    """A cache key that is equal for Workloads of one namespace with the same pod sets."""

    __slots__ = ("_key", "workload")

    def __init__(self, workload: KueueWorkload) -> None:
        self.workload = workload
        sets = [
            (p.name, p.count, p.min_count, p.topology, ByIdentity(p.shape))
            for p in workload.pod_sets
        ]
        self._key = (workload.namespace, *sets)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Alike) and other._key == self._key
