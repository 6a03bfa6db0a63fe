"""Background work that repeats until the server stops."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)


class Loops:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.steps: dict[str, Callable[[], object]] = {}
        self._threads: list[threading.Thread] = []
        self._step_began: dict[str, float | None] = {}

    def every(self, name: str, seconds: float, step: Callable[[], object]) -> None:
        def repeat() -> None:
            while not self.stopping.is_set():
                self._step_began[name] = time.monotonic()
                try:
                    step()
                except Exception:
                    # An outage of Redis, Slack or a cluster must not end the loop.
                    log.exception("background step failed", extra={"loop": name})
                self._step_began[name] = None
                self.stopping.wait(seconds)

        self.steps[name] = step
        self._step_began[name] = None
        self._threads.append(threading.Thread(target=repeat, name=name, daemon=True))

    def busy_for(self, name: str) -> float:
        """Seconds since the loop began its present step, and 0 between steps."""
        began = self._step_began[name]
        return 0 if began is None else time.monotonic() - began

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def join(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(max(0, deadline - time.monotonic()))
