"""Lists a cluster once, page by page. What may not be read is named, and the rest still is."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from urllib.parse import quote

import msgspec

from whyqueued.kube.client import CONNECTIONS, KubeClient, KubeError
from whyqueued.kube.decode import decode
from whyqueued.kube.discovery import Discovery
from whyqueued.kube.kinds import KINDS
from whyqueued.kube.wire import Kind
from whyqueued.model.records import Record, Ref, Unread
from whyqueued.model.snapshot import Snapshot

PAGE_SIZE = 2000
_PAGE_SECONDS = 65  # The API server gives up on a request after 60.
_ATTEMPTS = 3

Key = tuple[str, str]
"""An object's namespace and name."""


@dataclass
class Listing:
    records: dict[Key, Record] = field(default_factory=dict)
    unread: dict[Key | None, Unread] = field(default_factory=dict)
    """Under None when it concerns the whole kind."""
    path: str = ""
    version: str = ""
    """Where a watch on `path` resumes; empty unless the whole kind was listed."""


class _Position(msgspec.Struct, rename={"version": "resourceVersion", "token": "continue"}):
    version: str = ""
    token: str = ""


class _Page(msgspec.Struct):
    metadata: _Position
    items: list[msgspec.Raw] | None = None


def read_cluster(client: KubeClient, namespaces: Sequence[str] = ()) -> Snapshot:
    """`namespaces` are tried for a kind that may not be listed across the whole cluster."""
    discovery = Discovery(client)
    discovery.groups()
    fallback = [*(namespaces or [client.namespace or "default"]), *client.namespaces]

    def read(kind: Kind) -> Listing:
        try:
            return list_kind(client, discovery, kind, fallback)
        except KubeError as error:
            if error.status == 401:
                raise
            return failed(kind, error)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        listings = list(pool.map(read, KINDS))
    records = (record for listing in listings for record in listing.records.values())
    return replace(
        Snapshot(client.name, client.region).apply(records),
        now=time.time(),
        unread=tuple(each for listing in listings for each in listing.unread.values()),
    )


def failed(kind: Kind, error: KubeError) -> Listing:
    reason = f"listing {resource_name(kind)} failed: {error.cause}"
    return Listing(unread={None: Unread(kind.kind, reason)})


def resource_name(kind: Kind) -> str:
    return f"{kind.plural}.{kind.group}".rstrip(".")


def list_kind(
    client: KubeClient,
    discovery: Discovery,
    kind: Kind,
    fallback: Sequence[str],
    known: Callable[[Key], Record | None] = lambda _: None,
) -> Listing:
    """Reuses each `known` record that has not changed, so a relist does not double the memory."""
    root = discovery.root(kind)
    if root is None:
        return Listing()
    reader = _Reader(client, kind, root, known)
    if kind.names:
        return reader.named()
    if whole := reader.listed():
        return whole
    namespaces = dict.fromkeys(fallback) if kind.namespaced else {}
    parts = [part for namespace in namespaces if (part := reader.listed(namespace))]
    where = " in every namespace" if parts else ""
    listing = Listing(
        records={key: record for part in parts for key, record in part.records.items()},
        unread={key: unread for part in parts for key, unread in part.unread.items()},
    )
    reason = f"forbidden (403): may not list {resource_name(kind)}{where}"
    listing.unread[None] = Unread(kind.kind, reason, forbidden=True)
    return listing


@dataclass
class _Reader:
    client: KubeClient
    kind: Kind
    root: str
    known: Callable[[Key], Record | None]

    def listed(self, namespace: str = "") -> Listing | None:
        """None when it is forbidden."""
        attempt = 1
        while True:
            listing = Listing(path=self._path(namespace))
            try:
                for page in self._pages(listing.path):
                    self._add(listing, page.items or ())
                    listing.version = page.metadata.version
                return listing
            except KubeError as error:
                if error.status == 403:
                    return None
                if error.status == 404:  # Uninstalled since discovery.
                    return Listing()
                # 410: the list took so long that its next page expired.
                if error.status != 410 or attempt == _ATTEMPTS:
                    raise
                attempt += 1

    def named(self) -> Listing:
        listing = Listing()
        for namespace, name in self.kind.names:
            try:
                found = self.client.get(f"{self._path(namespace)}/{name}")
                self._add(listing, [msgspec.Raw(found)])
            except KubeError as error:
                if error.status == 403:
                    ref = Ref(self.kind.kind, namespace, name, self.kind.group)
                    listing.unread[namespace, name] = Unread(
                        ref.kind, "forbidden (403)", ref, forbidden=True
                    )
                elif error.status != 404:
                    raise
        return listing

    def _path(self, namespace: str) -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{self.root}{scope}/{self.kind.plural}"

    def _pages(self, path: str) -> Iterator[_Page]:
        def fetch(token: str) -> _Page:
            body = self.client.get(path, {"limit": PAGE_SIZE, "continue": token}, _PAGE_SECONDS)
            return self.client.parse(body, _Page)

        page = fetch("")
        # The server prepares the next page while this one is decoded.
        with ThreadPoolExecutor(1) as ahead:
            while page.metadata.token:
                coming = ahead.submit(fetch, page.metadata.token)
                yield page
                page = coming.result()
        yield page

    def _add(self, listing: Listing, items: Iterable[msgspec.Raw]) -> None:
        for raw in items:
            decoded = decode(self.kind, raw)
            if isinstance(decoded, Record):
                key = decoded.namespace, decoded.name
                old = self.known(key)
                if old is not None and old == decoded:
                    decoded, key = old, (old.namespace, old.name)
                listing.records[key] = decoded
            elif decoded and decoded.ref:
                listing.unread[decoded.ref.namespace, decoded.ref.name] = decoded
