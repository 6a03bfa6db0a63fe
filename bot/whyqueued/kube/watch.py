"""Follows one kind: lists it, watches it, and lists it again when the watch cannot go on."""

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from whyqueued.kube.client import KubeClient, KubeError
from whyqueued.kube.decode import decode
from whyqueued.kube.discovery import Discovery
from whyqueued.kube.listing import Key, Listing, failed, list_kind, resource_name
from whyqueued.kube.wire import Kind
from whyqueued.model.records import Record, Unread

log = logging.getLogger(__name__)

_SERVER_ERRORS_BORNE = 4


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    watch: int = 30
    """Watches are kept short: only a new request shows that access was withdrawn."""
    overdue: float = 10
    """A watch that has said nothing for its whole length and this much more is dead."""
    poll: float = 15
    """For a kind that cannot be watched, is forbidden, or is not installed yet."""
    retry: float = 1
    """After a failure. Doubles each time, up to `poll`."""
    release: float = 10
    """Between passes that free the memory of replaced snapshots."""
    compact: float = 120
    """Between droppings of the caches, which keep alive the records that they were made from."""


@dataclass(frozen=True)
class Health:
    listed: bool = False
    unread: tuple[Unread, ...] = ()
    stale_since: float | None = None
    problem: KubeError | None = None


Publish = Callable[[Kind, Sequence[Record], Sequence[Record], Health], None]
"""Takes the kind, the records to put, those to delete, and how far the kind can be trusted."""


class _Metadata(msgspec.Struct, rename="camel"):
    namespace: str = ""
    name: str = ""
    resource_version: str = ""


class _Subject(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


class _Failure(msgspec.Struct):
    code: int = 500
    message: str = ""


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class Feed:
    def __init__(
        self,
        client: KubeClient,
        discovery: Discovery,
        kind: Kind,
        publish: Publish,
        timing: Timing,
    ) -> None:
        self._client, self._discovery, self._kind = client, discovery, kind
        self._publish, self._timing = publish, timing
        self._held = Listing()
        self._listed = False
        self._heard: float | None = None
        """When what is held was last known to be current."""
        self._problem: KubeError | None = None
        self._server_errors = 0

    def run(self, stopping: threading.Event) -> None:
        backoff = self._timing.retry
        while not stopping.is_set():
            began = time.monotonic()
            try:
                pause = self._step(stopping)
                backoff, self._server_errors = self._timing.retry, 0
            except Exception as error:
                self._fail(error)
                pause, backoff = (
                    backoff * random.uniform(1, 1.5),
                    min(backoff * 2, self._timing.poll),
                )
            # However quickly a server hangs up, it is not asked again at once.
            stopping.wait(max(pause, began + self._timing.retry - time.monotonic()))

    def _step(self, stopping: threading.Event) -> float:
        """Returns how long to wait before the next step."""
        if not self._held.version:
            self._list()
        if not self._held.version:
            return self._timing.poll
        try:
            self._watch(stopping)
        except KubeError as error:
            if error.status not in (403, 404, 405, 410):
                raise
            if error.status != 410:
                # Access was withdrawn, the kind was uninstalled, or it may only be listed.
                self._list()
                return self._timing.poll
            self._held.version = ""
            self._problem = error
            self._report()
        return 0

    def _list(self) -> None:
        old, client = self._held.records, self._client
        fallback = client.namespaces or [client.namespace or "default"]
        began = time.time()
        self._held = list_kind(client, self._discovery, self._kind, fallback, old.get)
        new = self._held.records
        self._listed, self._heard, self._problem = True, began, None
        self._report(
            put=[record for key, record in new.items() if old.get(key) is not record],
            delete=[record for key, record in old.items() if key not in new],
        )

    def _watch(self, stopping: threading.Event) -> None:
        # After trouble, only a watch that runs to its end shows that nothing is still on its way.
        seconds = 1 if self._problem else self._timing.watch
        params = {
            "watch": "true",
            "resourceVersion": self._held.version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        for lines in self._client.lines(self._held.path, params, seconds + self._timing.overdue):
            if stopping.is_set():
                return
            for line in filter(None, lines):
                self._apply(self._client.parse(line, _Event))
            if not self._problem:
                self._heard = time.time()
        self._heard = time.time()
        if self._problem:
            log.info("watch resumed", extra=self._subject())
            self._problem = None
            self._report()

    def _apply(self, event: _Event) -> None:
        if event.type == "ERROR":
            failure = self._client.parse(event.object, _Failure)
            # A restored etcd is behind our version, and would never catch up.
            status = 410 if "Too large resource version" in failure.message else failure.code
            raise KubeError(self._client.name, f"{failure.message} ({failure.code})", status)
        metadata = self._client.parse(event.object, _Subject).metadata
        if event.type != "BOOKMARK":
            decoded = None if event.type == "DELETED" else decode(self._kind, event.object)
            self._replace((metadata.namespace, metadata.name), decoded)
        self._held.version = metadata.resource_version

    def _replace(self, key: Key, decoded: Record | Unread | None) -> None:
        held = self._held
        old = held.records.pop(key, None) or held.unread.pop(key, None)
        if old == decoded:
            decoded = old
        if isinstance(decoded, Record):
            held.records[decoded.namespace, decoded.name] = decoded
        elif decoded:
            held.unread[key] = decoded
        if old is not decoded:
            self._report(
                put=[decoded] if isinstance(decoded, Record) else (),
                delete=[old] if isinstance(old, Record) else (),
            )

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, KubeError):
            # Nothing above this thread would log it, or try again.
            log.exception("following a kind failed", extra=self._subject())
            self._held.version = ""
            error = KubeError(self._client.name, "an internal error, which is in the log.")
        elif not self._problem:
            log.warning("cannot read a kind: %s", error.cause, extra=self._subject())
        self._problem = error
        self._server_errors += (error.status or 0) >= 500 and self._cluster_answers()
        # Old pods and nodes are worth more than none; so is any kind, for a short while.
        hopeless = bool(self._kind.group) and self._server_errors > _SERVER_ERRORS_BORNE
        dropped: list[Record] = []
        if (self._heard is None or hopeless) and self._cluster_answers():
            # One broken kind, such as a CRD whose webhook is down, must not hold up the rest.
            dropped = list(self._held.records.values())
            self._held, self._listed, self._heard = failed(self._kind, error), True, None
        self._report(delete=dropped)

    def _cluster_answers(self) -> bool:
        try:
            self._discovery.groups()
        except KubeError:
            return False
        return True

    def _report(self, put: Sequence[Record] = (), delete: Sequence[Record] = ()) -> None:
        stale_since = self._heard if self._problem else None
        health = Health(self._listed, tuple(self._held.unread.values()), stale_since, self._problem)
        self._publish(self._kind, put, delete, health)

    def _subject(self) -> dict[str, str]:
        return {"cluster": self._client.name, "resource": resource_name(self._kind)}
