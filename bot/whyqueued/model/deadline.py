"""A limit on the time that one diagnosis may take."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

_Clock = Callable[[], float]
_running: ContextVar[tuple[_Clock, float] | None] = ContextVar("deadline", default=None)


class DeadlineExceeded(BaseException):
    """No `Exception`, so that an error handler on the way cannot cache it as a verdict."""


class Deadline(NamedTuple):
    seconds: float
    clock: _Clock
    """Such as `time.thread_time`, which other threads' work does not advance."""


@contextmanager
def enforcing(deadline: Deadline | None) -> Iterator[None]:
    """Inside it, `check_deadline` raises once the time is up. The caller catches that."""
    token = _running.set(deadline and (deadline.clock, deadline.clock() + deadline.seconds))
    try:
        yield
    finally:
        _running.reset(token)


def check_deadline() -> None:
    """For any loop whose length the cluster's objects decide. It takes under a microsecond."""
    running = _running.get()
    if running is not None and running[0]() > running[1]:
        raise DeadlineExceeded
