"""Raw bytes from one API server."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3

from whyqueued.config.clusters import ClusterConfig
from whyqueued.errors import UserError
from whyqueued.kube.credentials import Credentials, load_credentials
from whyqueued.kube.login.kubeconfig import LoginError
from whyqueued.kube.login.transport import Transport

Params = Mapping[str, str | int]
T = TypeVar("T")

CONNECTIONS = 16
_CONNECT_SECONDS = 5
_READ_SECONDS = 10
_BETWEEN_LOGINS = 30
_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
# Tries again only when told to, by a 429 or 503 with Retry-After, or on a dropped idle connection.
_RETRY = urllib3.Retry(
    total=4,
    connect=0,
    read=1,
    other=0,
    redirect=False,
    allowed_methods=None,
    raise_on_status=False,
    retry_after_max=10,
)


class KubeError(UserError):
    def __init__(self, cluster: str, cause: str, status: int | None = None) -> None:
        super().__init__(f"Cluster {cluster} cannot be read: {cause}")
        self.cause = cause
        self.status = status


class KubeClient:
    """Can only read, and ask what a user may read. Safe to share between threads."""

    def __init__(self, config: ClusterConfig) -> None:
        credentials = load_credentials(config)
        # Pinned, or `kubectl config use-context` would move a running bot to another cluster.
        self._config = msgspec.structs.replace(config, context=credentials.context)
        self._renewal = threading.Lock()
        self._next_login = 0.0
        self._login_failure: str | None = None
        self.name = config.name or credentials.context or "in-cluster"
        self.region = config.region
        self.namespace = credentials.namespace
        self.namespaces = config.namespaces
        self._session = _Session(credentials)

    def get(self, path: str, params: Params | None = None, silence: float = _READ_SECONDS) -> bytes:
        with self._open("GET", path, params, silence=silence) as reply:
            return reply.read()

    def review(self, review: object) -> bytes:
        with self._open("POST", _REVIEWS, body=msgspec.json.encode(review)) as reply:
            return reply.read()

    def lines(self, path: str, params: Params, silence: float) -> Iterator[list[bytes]]:
        """The lines of a stream as they arrive; an error after `silence` seconds of nothing."""
        with self._open("GET", path, params, silence=silence) as reply:
            partial = b""
            while received := reply.read1(1 << 20):
                *whole, partial = (partial + received).split(b"\n")
                yield whole

    def parse(self, body: bytes | msgspec.Raw, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=shape)
        except (msgspec.DecodeError, RecursionError) as error:
            cause = f"{self._session.host} does not answer as a Kubernetes API server does."
            raise KubeError(self.name, cause) from error

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        params: Params | None = None,
        body: bytes | None = None,
        silence: float = _READ_SECONDS,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        target = f"{path}?{urlencode(params)}" if params else path
        session = self._session
        if time.time() >= session.login.expires:
            # Should this fail, the old credentials may still be good.
            with suppress(KubeError):
                session = self._renewed(session)
        try:
            reply = session.send(method, target, body, silence)
            if reply.status == 401:
                reply.drain_conn()
                reply = self._renewed(session).send(method, target, body, silence)
            with reply:
                if reply.status >= 300:
                    raise KubeError(self.name, _refusal(reply), reply.status)
                yield reply
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise KubeError(self.name, _failure(session.transport, error)) from error

    def _renewed(self, stale: "_Session") -> "_Session":
        """Log in again: once, however many threads and requests find the credentials stale."""
        with self._renewal:
            if self._session is stale and time.monotonic() >= self._next_login:
                try:
                    self._session = _Session(load_credentials(self._config), stale)
                    self._login_failure = None
                except UserError as error:
                    self._login_failure = str(error)
                self._next_login = time.monotonic() + (_BETWEEN_LOGINS if stale.login.costly else 0)
            if self._login_failure:
                raise KubeError(self.name, self._login_failure, 401)
            return self._session


def connect(config: ClusterConfig) -> KubeClient:
    """Loads the credentials. Nothing is sent until the first request."""
    return KubeClient(config)


class _Session:
    def __init__(self, credentials: Credentials, previous: "_Session | None" = None) -> None:
        self.transport: Transport = credentials.transport
        self.login = credentials.login
        self.host = self.transport.server
        self._impersonation = credentials.impersonation
        self._pool: urllib3.PoolManager
        if previous and previous.transport == self.transport:
            self._pool = previous._pool
            return
        try:
            self._pool = self.transport.pool(8 * CONNECTIONS)  # Each watch holds a connection.
        except LoginError as error:
            raise UserError(f"{credentials.source} cannot be used: {error}") from None

    def send(
        self, method: str, target: str, body: bytes | None, silence: float
    ) -> urllib3.BaseHTTPResponse:
        headers = urllib3.HTTPHeaderDict(self._impersonation)
        headers["Accept"] = headers["Content-Type"] = "application/json"
        headers["User-Agent"] = "whyqueued"
        if "watch=" not in target:
            headers["Accept-Encoding"] = "gzip"
        if self.login.authorization:
            headers["Authorization"] = self.login.authorization
        return self._pool.request(
            method,
            self.host + target,
            body=body,
            headers=headers,
            timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=silence),
            retries=_RETRY,
            redirect=False,
            preload_content=False,
        )


class _Status(msgspec.Struct):
    message: str


def _refusal(reply: urllib3.BaseHTTPResponse) -> str:
    if reply.status == 401:
        return "it does not accept these credentials (401). Log in again, or renew the token."
    try:
        message = msgspec.json.decode(reply.read(1 << 16), type=_Status).message
    except msgspec.DecodeError:
        message = reply.reason or "no reason given"
    return f"{message[:300]} ({reply.status})"


def _failure(transport: Transport, error: Exception) -> str:
    reason = error.reason if isinstance(error, urllib3.exceptions.MaxRetryError) else error
    proxy = transport.proxy
    host = f"{transport.server} (through {proxy})" if proxy else transport.server
    match reason:
        case urllib3.exceptions.SSLError():
            cause = f"no secure connection to {host} could be made: {reason}"
        case urllib3.exceptions.NewConnectionError() | urllib3.exceptions.ProxyError():
            cause = f"{host} cannot be reached. Check the address, and your VPN if it needs one."
        case urllib3.exceptions.TimeoutError():
            cause = f"{host} did not answer in time."
        case _:
            cause = f"the connection to {host} broke."
    if proxy and proxy.source != "proxy-url":
        name = urllib3.util.parse_url(transport.server).host
        return f"{cause} To go round the proxy, add {name} to NO_PROXY."
    return cause
