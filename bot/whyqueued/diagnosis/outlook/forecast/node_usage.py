"""Free room on the nodes while one future plays out."""

from collections.abc import Collection
from copy import copy
from typing import NamedTuple

from whyqueued.diagnosis.outlook.forecast.line import Binding, Capacity, Pods


class GroupedPods(NamedTuple):
    replicas: int
    groups: tuple[int, ...]
    gpus: int
    cpu: int
    memory: int
    one_per_node: bool


class NodeUsage:
    """Nodes are indexed by group and free GPUs, so finding one does not visit the full ones.

    The same pods may run on all the nodes of a group.
    """

    def __init__(self, capacity: Capacity, node_sets: Collection[int]) -> None:
        nodes, self._spreads = capacity.nodes, capacity.spreads
        groups = [(1 << len(nodes)) - 1]
        for bits in node_sets:
            groups = [part for each in groups for part in (each & bits, each & ~bits) if part]
        self._groups_in = {
            bits: tuple(n for n, each in enumerate(groups) if each & bits) for bits in node_sets
        }
        self._group = [0] * len(nodes)
        for group, bits in enumerate(groups):
            digits, node = f"{bits:b}"[::-1], -1
            while (node := digits.find("1", node + 1)) >= 0:
                self._group[node] = group
        self._gpus = [0] * len(nodes)
        self._cpu = [each.cpu for each in nodes]
        self._memory = [each.memory for each in nodes]
        self._with_free: list[dict[int, dict[int, None]]] = [{} for _ in groups]
        self._amounts = [0 for _ in groups]
        """For each group, bit N is set if some node has exactly N GPUs free."""
        for node, room in enumerate(nodes):
            if room.gpus:
                self.release((node, room.gpus, 0, 0))

    def grouped(self, pods: Pods) -> GroupedPods:
        return GroupedPods(pods.replicas, self._groups_in[pods.nodes], *pods[2:])

    def copy(self) -> "NodeUsage":
        usage = copy(self)
        usage._gpus, usage._cpu, usage._memory = self._gpus[:], self._cpu[:], self._memory[:]
        usage._amounts = self._amounts[:]
        usage._with_free = [{n: each[n].copy() for n in each} for each in self._with_free]
        return usage

    def may_take(self, pods: GroupedPods) -> bool:
        for group in pods.groups:  # noqa: SIM110 - a generator would double the cost of a step.
            if self._amounts[group] >> pods.gpus:
                return True
        return False

    def bind(self, pods: GroupedPods, bound: list[Binding]) -> bool:
        """Finds room for one more pod, and adds it to those that are `bound`."""
        taken = {each[0] for each in bound} if pods.one_per_node else ()
        amounts = 0
        for group in pods.groups:
            amounts |= self._amounts[group]
        amounts = amounts >> pods.gpus << pods.gpus
        while amounts:
            free = (amounts if self._spreads else amounts & -amounts).bit_length() - 1
            amounts ^= 1 << free
            for group in pods.groups:
                for node in self._with_free[group].get(free, ()):
                    fits = self._cpu[node] >= pods.cpu and self._memory[node] >= pods.memory
                    if fits and node not in taken:
                        self.release((node, -pods.gpus, -pods.cpu, -pods.memory))
                        bound.append((node, pods.gpus, pods.cpu, pods.memory))
                        return True
        return False

    def release(self, binding: Binding) -> None:
        node, gpus, cpu, memory = binding
        self._cpu[node] += cpu
        self._memory[node] += memory
        group, before = self._group[node], self._gpus[node]
        with_free = self._with_free[group]
        after = self._gpus[node] = before + gpus
        if before > 0:
            del with_free[before][node]
            if not with_free[before]:
                del with_free[before]
                self._amounts[group] ^= 1 << before
        if after > 0:
            if after not in with_free:
                with_free[after] = {}
                self._amounts[group] |= 1 << after
            with_free[after][node] = None
