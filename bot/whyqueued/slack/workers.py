"""Threads of our own: Bolt's are shared with acknowledging, which must never wait for work."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


class BoundedPool:
    def __init__(self, workers: int, backlog: int) -> None:
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="answer")
        self._limit = workers + backlog
        self._changed = threading.Condition()
        self.pending = 0

    def try_submit(self, work: Callable[[], None]) -> bool:
        """False when the backlog is full."""
        with self._changed:
            if self.pending >= self._limit:
                return False
            self.pending += 1
        self._threads.submit(work).add_done_callback(lambda _: self._finished())
        return True

    def drain(self, timeout: float) -> bool:
        """Waits for all accepted work; False if some is left."""
        with self._changed:
            return self._changed.wait_for(lambda: self.pending == 0, timeout)

    def _finished(self) -> None:
        with self._changed:
            self.pending -= 1
            self._changed.notify_all()
