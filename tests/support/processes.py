"""Starts a server on loopback, waits for it, and stops it."""

import atexit
import socket
import subprocess
import time

import requests


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what="the condition", timeout=90.0, interval=0.1):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)
    return value


def answers(url, **options):
    try:
        return requests.get(url, timeout=5, **options).ok
    except OSError:
        return False


class Process:
    """A program that can be stopped and started again with the same arguments."""

    def __init__(self, arguments, log, ready=lambda: True):
        self.arguments, self.log, self._ready = [str(a) for a in arguments], log, ready
        self._running = None

    def start(self):
        if self._running is None:
            with self.log.open("ab") as log:
                self._running = subprocess.Popen(
                    self.arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
            atexit.register(self.stop)
        wait_until(self._is_up, f"{self.log.stem} to start", timeout=240)
        return self

    @property
    def pid(self):
        return self._running.pid

    def _is_up(self):
        if self._running.poll() is not None:
            raise RuntimeError(f"{self.log.stem} exited:\n{self.log.read_text()[-3000:]}")
        return self._ready()

    def stop(self):
        """As a crash would: no chance to say goodbye."""
        if self._running is not None:
            self._running.kill()
            self._running.wait()
            self._running = None
            atexit.unregister(self.stop)

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
