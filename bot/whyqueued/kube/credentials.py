"""Finds a cluster's address and credentials the way kubectl does."""

import base64
import math
import os
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from urllib3.util import parse_url

from whyqueued.config.clusters import ClusterConfig
from whyqueued.errors import UserError
from whyqueued.kube.login.kubeconfig import Context, LoginError, User, read_context
from whyqueued.kube.login.transport import Transport, proxy_for

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# The kubelet replaces a projected token well before it expires.
_REREAD_TOKEN_AFTER = 60


class Login(NamedTuple):
    authorization: str = ""
    certificate_and_key: bytes = b""
    expires: float = math.inf
    costly: bool = False
    """It takes a plugin or an identity provider, so it must not be repeated for each request."""


class Credentials(NamedTuple):
    transport: Transport
    login: Login
    impersonation: tuple[tuple[str, str], ...]
    context: str | None
    """`None` in a pod that uses its own ServiceAccount."""
    namespace: str | None
    source: str
    """Where they came from, as the subject of an error message."""


def context_name(cluster: ClusterConfig) -> str | None:
    """The context that `load_credentials` has used, without logging in again."""
    _, paths = _kubeconfigs(cluster)
    return read_context(paths, cluster.context).name if paths else None


def _kubeconfigs(cluster: ClusterConfig) -> tuple[str, list[Path]]:
    """As they were named, and those of them that exist."""
    names = cluster.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(name).expanduser().absolute() for name in names.split(os.pathsep) if name]
    return names, [path for path in paths if path.is_file()]


def load_credentials(cluster: ClusterConfig) -> Credentials:
    names, paths = _kubeconfigs(cluster)
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ
    if not paths and (cluster.kubeconfig or cluster.context or not in_pod):
        raise UserError(
            f"There is no kubeconfig at {names}. Name one with --kubeconfig, "
            "or read a saved dump with --from."
        )
    source = f"The kubeconfig {names}" if paths else "This pod's ServiceAccount"
    try:
        if paths:
            return _from_kubeconfig(read_context(paths, cluster.context), source)
        return _in_cluster(source)
    except LoginError as error:
        raise UserError(f"{source} cannot be used: {error}") from None
    except OSError as error:
        raise UserError(f"{source} cannot be used: {error.filename}: {error.strerror}.") from None


def _in_cluster(source: str) -> Credentials:
    """Never through a proxy: HTTPS_PROXY in a pod is for Slack and the ticket system."""
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Credentials(
        Transport(server, (_SERVICE_ACCOUNT / "ca.crt").read_bytes()),
        _from_token_file(_SERVICE_ACCOUNT / "token"),
        impersonation=(),
        context=None,
        namespace=(_SERVICE_ACCOUNT / "namespace").read_text().strip(),
        source=source,
    )


def _from_kubeconfig(context: Context, source: str) -> Credentials:
    cluster = context.cluster
    server = _address(cluster.server)
    proxy = proxy_for(server, cluster.proxy_url)
    authority = _pem(
        cluster.certificate_authority_data, cluster.certificate_authority, context.cluster_file
    )
    login = _log_in(context, authority)
    transport = Transport(
        server,
        authority,
        login.certificate_and_key,
        cluster.insecure_skip_tls_verify,
        cluster.tls_server_name,
        proxy,
    )
    impersonation = _impersonation(context.user)
    return Credentials(transport, login, impersonation, context.name, context.namespace, source)


def _address(server: str) -> str:
    try:
        address = parse_url(server.strip() if "://" in server else f"https://{server.strip()}")
    except ValueError:
        raise LoginError("its server is not an address.") from None
    return address._replace(auth=None).url.rstrip("/")


def _log_in(context: Context, authority: bytes) -> Login:
    user, file = context.user, context.user_file
    certificate = _pem(user.client_certificate_data, user.client_certificate, file)
    key = _pem(user.client_key_data, user.client_key, file)
    pair = certificate + b"\n" + key if certificate else b""
    if login := _written_login(context):
        return login._replace(certificate_and_key=pair)
    if pair or user.exec is None:
        return Login(certificate_and_key=pair)
    from whyqueued.kube.login import exec_plugin

    status = exec_plugin.run(user.exec, context, authority)
    return Login(
        _bearer(status.token) if status.token else "",
        f"{status.client_certificate_data}\n{status.client_key_data}".strip().encode(),
        status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf,
        costly=True,
    )


def _written_login(context: Context) -> Login | None:
    user = context.user
    token_file = context.user_file.parent / user.token_file
    if user.token_file and (token_file.is_file() or not user.token):
        return _from_token_file(token_file)
    if user.token:
        return Login(_bearer(user.token))
    if user.username:
        return Login(
            "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
        )
    if (provider := user.auth_provider) is None:
        return None
    if provider.name != "oidc":
        raise LoginError(
            f"its auth provider {provider.name} was removed from kubectl 1.26. "
            "Have your cloud's tool write the kubeconfig again."
        )
    from whyqueued.kube.login import oidc

    token = oidc.id_token(provider.config, context)
    return Login(_bearer(token.value), expires=token.expires, costly=True)


def _from_token_file(path: Path) -> Login:
    if not (token := path.read_text(encoding="utf-8-sig", errors="replace").strip()):
        raise LoginError(f"its token file {path} is empty.")
    return Login(_bearer(token), expires=time.time() + _REREAD_TOKEN_AFTER)


def _bearer(token: str) -> str:
    token = token.strip()
    # http.client would refuse it with an error that quotes it.
    if not (token.isascii() and token.isprintable()):
        raise LoginError("its token holds a line break or another character that no token has.")
    return f"Bearer {token}"


def _pem(data: str, path: str, kubeconfig: Path) -> bytes:
    if not data:
        if "-----" in path or path.startswith("LS0tLS"):
            # PEM, plain or in base64. The error for a missing file would print it.
            raise LoginError("a certificate or key stands where a file's name belongs.")
        return (kubeconfig.parent / path).read_bytes() if path else b""
    try:
        return base64.b64decode(data)
    except ValueError:
        raise LoginError("a certificate or key under a `-data` key is not base64.") from None


def _impersonation(user: User) -> tuple[tuple[str, str], ...]:
    headers = [
        ("Impersonate-User", user.as_user),
        ("Impersonate-Uid", user.as_uid),
        *(("Impersonate-Group", group) for group in user.as_groups),
        *(
            (f"Impersonate-Extra-{quote(key, safe='')}", value)
            for key, values in user.as_user_extra.items()
            for value in values
        ),
    ]
    # http.client sends headers as Latin-1, and the API server reads them as UTF-8.
    return tuple(
        (name, value.strip().encode().decode("latin-1")) for name, value in headers if value
    )
