"""Gives freed memory back to the system."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def trim_heap() -> None:
    """glibc keeps what each thread frees, so old snapshots and pages would add up to a leak."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
