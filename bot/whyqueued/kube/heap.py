"""Memory management for a process that holds a large cluster."""

import ctypes
import gc
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# By Python's defaults an answer's tables outlive the young generations, and every ninth answer
# pays for a pass over the whole cluster.
_GC_THRESHOLDS = (10_000, 4, 6)
_M_ARENA_MAX = -8


def tune_memory() -> None:
    """Call it before starting threads."""
    gc.set_threshold(*_GC_THRESHOLDS)
    # glibc gives each new thread a heap whose end it cannot trim, so every relist would add one.
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_memory() -> None:
    # An old snapshot and its memos refer to each other. Python counts objects, not bytes, and
    # would let hundreds of megabytes of them wait.
    gc.collect()
    # glibc keeps what is freed.
    if _GLIBC:
        _GLIBC.malloc_trim(0)
