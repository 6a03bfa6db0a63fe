"""A cluster kept current in memory. Watches feed one writer, which swaps immutable snapshots."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from whyqueued.kube.client import KubeClient, KubeError
from whyqueued.kube.discovery import Discovery
from whyqueued.kube.heap import release_memory
from whyqueued.kube.kinds import KINDS
from whyqueued.kube.listing import resource_name
from whyqueued.kube.watch import Feed, Health, Timing
from whyqueued.kube.wire import Kind
from whyqueued.model.records import Record
from whyqueued.model.snapshot import Snapshot

log = logging.getLogger(__name__)

# Each new snapshot copies some tables and loses its memos, so changes are applied in batches.
_BATCH_SECONDS = 0.2
# A watch waits this long for the interpreter after each read while an answer is being worked out.
# Python's default of 5 ms would allow only 200 changes a second.
_SWITCH_SECONDS = 0.0003


class LiveCluster:
    def __init__(self, client: KubeClient, timing: Timing | None = None) -> None:
        self.client, self.name = client, client.name
        self.on_change: Callable[[Iterable[tuple[Record, bool]]], None] | None = None
        """Gets each batch's records, and whether each still exists, once a snapshot has them."""
        self._timing = timing or Timing()
        self._current = Snapshot(client.name, client.region)
        self._ready, self._stopping = threading.Event(), threading.Event()
        self._changed = threading.Event()
        self._lock = threading.Lock()
        self._pending: dict[tuple[type, str, str], tuple[Record, bool]] = {}
        """The latest word on each object: its record, and whether it still exists."""
        self._health = {resource_name(kind): Health() for kind in KINDS}

    def start(self) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)
        discovery = Discovery(self.client, max_age=self._timing.poll / 3)
        for kind in KINDS:
            feed = Feed(self.client, discovery, kind, self._publish, self._timing)
            name = f"watch-{resource_name(kind)}"
            threading.Thread(target=feed.run, args=[self._stopping], name=name, daemon=True).start()
        threading.Thread(target=self._write, name=f"writer-{self.name}", daemon=True).start()

    def stop(self) -> None:
        """Returns at once; each watch ends when it next hears from the server."""
        self._stopping.set()
        self._changed.set()

    @property
    def ready(self) -> bool:
        return self._ready.is_set()

    @property
    def loading(self) -> bool:
        """The first read is under way, and nothing has stopped it."""
        return not self.ready and self._obstacle() is None

    def wait_ready(self, timeout: float) -> bool:
        return self._ready.wait(timeout)

    def snapshot(self) -> Snapshot:
        if not self.ready:
            problem = self._obstacle()
            cause = problem.cause if problem else "it is still being loaded. Try again in a minute."
            raise KubeError(self.name, cause)
        return replace(self._current, now=time.time())

    def _obstacle(self) -> KubeError | None:
        problems = (health.problem for health in self._health.values() if not health.listed)
        return next(filter(None, problems), None)

    def _publish(
        self, kind: Kind, put: Sequence[Record], delete: Sequence[Record], health: Health
    ) -> None:
        with self._lock:
            for records, exists in ((delete, False), (put, True)):
                for record in records:
                    self._pending[type(record), record.namespace, record.key] = record, exists
            self._health[resource_name(kind)] = health
        if not self._changed.is_set():
            self._changed.set()

    def _write(self) -> None:
        released = compacted = time.monotonic()
        while self._changed.wait() and not self._stopping.is_set():
            self._changed.clear()
            self._swap()
            if time.monotonic() - compacted > self._timing.compact:
                self._current, compacted = self._current.compacted(), time.monotonic()
            if time.monotonic() - released > self._timing.release:
                release_memory()
                released = time.monotonic()
            self._stopping.wait(_BATCH_SECONDS)

    def _swap(self) -> None:
        with self._lock:
            changes, self._pending = self._pending.values(), {}
            health = list(self._health.values())
        snapshot = self._current
        if changes:
            snapshot = snapshot.apply(
                put=(record for record, exists in changes if exists),
                delete=(record for record, exists in changes if not exists),
            )
        self._current = replace(
            snapshot,
            unread=tuple(unread for each in health for unread in each.unread),
            stale_since=min(filter(None, (each.stale_since for each in health)), default=None),
        )
        if all(each.listed for each in health):
            self._ready.set()
        if changes and self.on_change:
            try:
                self.on_change(changes)
            except Exception:
                # If the writer died, every answer would be out of date without saying so.
                log.exception("a listener failed", extra={"cluster": self.name})
