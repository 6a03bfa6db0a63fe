"""Clocks, and the rows that the benchmark prints."""

import math
import os
import resource
import statistics
import time
from typing import NamedTuple

import psutil


class Row(NamedTuple):
    measure: str
    result: str
    baseline: str = "—"
    ratio: str = "—"
    met: bool | None = None
    """Whether it reaches the project's target, which `ratio` or `result` then states."""


class Cost(NamedTuple):
    wall: float
    cpu: float

    def __str__(self):
        return f"{seconds(self.wall)} (CPU {seconds(self.cpu)})"


def seconds(count):
    return f"{count * 1000:.3g} ms" if count < 0.9995 else f"{count:.3g} s"


def compared(measure, old, new, target=None):
    """`target` is how many times faster the new should be, by the wall clock."""
    ratio = f"{old.wall / new.wall:.1f}× (CPU {old.cpu / new.cpu:.1f}×)"
    met = target and old.wall / new.wall >= target
    return Row(measure, str(new), str(old), f"{ratio}; aim {target}×" if target else ratio, met)


def cost_of(action, *arguments):
    """CPU time is this process's and that of the children it waits for, not the servers'."""
    wall, cpu = time.perf_counter(), _cpu()
    action(*arguments)
    return Cost(time.perf_counter() - wall, _cpu() - cpu)


def _cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def in_turn(versions, repeats, *arguments):
    """The median cost of one command under each version. Taking turns evens out the machine."""
    rounds = [[cost_of(each.run, *arguments) for each in versions] for _ in range(repeats)]
    return [median(costs) for costs in zip(*rounds, strict=True)]


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def p95(costs):
    columns = zip(*costs, strict=True)
    return Cost(*(sorted(column)[math.ceil(len(column) * 0.95) - 1] for column in columns))


def megabytes(pid=None):
    """Resident now."""
    return psutil.Process(pid or os.getpid()).memory_info().rss / 1e6
