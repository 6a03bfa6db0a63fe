"""Clocks, and the rows that the benchmark prints."""

import math
import os
import resource
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

import psutil


class Row(NamedTuple):
    measure: str
    result: str
    target: str = "—"
    met: bool | None = None


class Cost(NamedTuple):
    wall: float
    cpu: float

    def __str__(self):
        scale, unit = (1000, "ms") if self.wall < 1 else (1, "s")
        return f"{self.wall * scale:.3g} {unit} (CPU {self.cpu * scale:.3g} {unit})"


def cost_of(action, *arguments):
    """CPU time is this process's and that of the children it waits for, not the servers'."""
    wall, cpu = time.perf_counter(), _cpu()
    action(*arguments)
    return Cost(time.perf_counter() - wall, _cpu() - cpu)


def _cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def p95(costs):
    columns = zip(*costs, strict=True)
    return Cost(*(sorted(column)[math.ceil(len(column) * 0.95) - 1] for column in columns))


def python(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def megabytes(pid=None):
    """Resident now."""
    return psutil.Process(pid or os.getpid()).memory_info().rss / 1e6
