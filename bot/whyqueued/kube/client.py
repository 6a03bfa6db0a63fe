"""Raw bytes from one API server. The `kubernetes` package supplies credentials and transport."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3
from kubernetes.client.rest import RESTClientObject

from whyqueued.config.clusters import ClusterConfig
from whyqueued.errors import UserError
from whyqueued.kube.credentials import Credentials, load_credentials

Params = Mapping[str, str | int]
T = TypeVar("T")

CONNECTIONS = 16
_CONNECT_SECONDS = 5
_READ_SECONDS = 10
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
        self._config = config
        self._renewal = threading.Lock()
        credentials = load_credentials(config)
        self.name = config.name or credentials.context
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
            raise KubeError(self.name, _failure(session.host, error)) from error

    def _renewed(self, refused: "_Session") -> "_Session":
        """A token may have been replaced on disk: load it once, however many threads notice."""
        with self._renewal:
            if self._session is refused:
                try:
                    self._session = _Session(load_credentials(self._config))
                except UserError as error:
                    raise KubeError(self.name, str(error), 401) from error
            return self._session


def connect(config: ClusterConfig) -> KubeClient:
    """Loads the credentials. Nothing is sent until the first request."""
    return KubeClient(config)


class _Session:
    def __init__(self, credentials: Credentials) -> None:
        self._configuration = credentials.configuration
        self._configuration.connection_pool_maxsize = 8 * CONNECTIONS  # Each watch holds one.
        self._pool: urllib3.PoolManager = RESTClientObject(self._configuration).pool_manager
        self._token_lock = threading.Lock()
        self.host: str = self._configuration.host

    def send(
        self, method: str, target: str, body: bytes | None, silence: float
    ) -> urllib3.BaseHTTPResponse:
        headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "whyqueued",
        }
        if "watch=" not in target:
            headers["Accept-Encoding"] = "gzip"
        # Asking each time lets the client refresh a token that is about to expire.
        with self._token_lock:
            for auth in self._configuration.auth_settings().values():
                headers["Authorization"] = auth["value"].strip()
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


def _failure(host: str, error: Exception) -> str:
    reason = error.reason if isinstance(error, urllib3.exceptions.MaxRetryError) else error
    match reason:
        case urllib3.exceptions.SSLError():
            return f"no secure connection to {host} could be made: {reason}"
        case urllib3.exceptions.NewConnectionError():
            return f"{host} cannot be reached. Check the address, and your VPN if it needs one."
        case urllib3.exceptions.TimeoutError():
            return f"{host} did not answer in time."
        case _:
            return f"the connection to {host} broke."
