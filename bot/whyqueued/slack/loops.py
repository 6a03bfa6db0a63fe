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

    def every(self, name: str, seconds: float, step: Callable[[], object]) -> None:
        def repeat() -> None:
            while not self.stopping.is_set():
                try:
                    step()
                except Exception:
                    # An outage of Redis, Slack or a cluster must not end the loop.
                    log.exception("background step failed", extra={"loop": name})
                self.stopping.wait(seconds)

        self.steps[name] = step
        self._threads.append(threading.Thread(target=repeat, name=name, daemon=True))

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def join(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(max(0, deadline - time.monotonic()))
