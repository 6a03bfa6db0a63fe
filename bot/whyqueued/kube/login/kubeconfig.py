"""The kubeconfig format, and how several files merge."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import yaml

T = TypeVar("T")


class LoginError(Exception):
    """A clause about the kubeconfig. It may name a key or a file, and never quotes a credential."""


class Extension(msgspec.Struct, frozen=True):
    name: str
    extension: Any = None


class Cluster(msgspec.Struct, frozen=True, rename="kebab", omit_defaults=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: tuple[Extension, ...] = ()


class Variable(msgspec.Struct, frozen=True):
    name: str
    value: str = ""


class ExecPlugin(msgspec.Struct, frozen=True, rename="camel"):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(msgspec.Struct, frozen=True):
    name: str
    config: dict[str, Any] = {}


class User(msgspec.Struct, frozen=True, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(name="tokenFile", default="")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(name="as", default="")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class _Context(msgspec.Struct, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str | None = None


class _Entry(msgspec.Struct, frozen=True):
    """Only the entries in use are decoded, so a mistake in another cluster's does no harm."""

    name: str | int
    cluster: Any = {}
    context: Any = {}
    user: Any = {}


class _File(msgspec.Struct, frozen=True, rename="kebab"):
    current_context: str | int = ""
    clusters: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()


class Context(NamedTuple):
    """One context, resolved. A relative path in an entry starts from the file that holds it."""

    name: str
    namespace: str | None
    cluster: Cluster
    cluster_file: Path
    user: User
    user_name: str
    user_file: Path


def read_context(paths: Sequence[Path], name: str | None) -> Context:
    """The first file to set the current context, or to define a name, wins."""
    files = {path: _convert(raw, _File, "") for path in paths if (raw := read_yaml(path))}
    if not files:
        raise LoginError("it is empty.")
    name = name or next((str(f.current_context) for f in files.values() if f.current_context), "")
    known = dict.fromkeys(str(entry.name) for file in files.values() for entry in file.contexts)
    if name not in known:
        problem = f"it has no context {name}" if name else "it sets no current context"
        raise LoginError(f"{problem}. Choose with --context from: {', '.join(known) or '—'}")

    def find(kind: str, wanted: str, shape: type[T]) -> tuple[T, Path]:
        for path, file in files.items():
            for entry in getattr(file, f"{kind}s"):
                if str(entry.name) == wanted:
                    return _convert(getattr(entry, kind), shape, f" in the {kind} {wanted}"), path
        return shape(), paths[0]

    context, _ = find("context", name, _Context)
    cluster, cluster_file = find("cluster", context.cluster, Cluster)
    if not cluster.server:
        raise LoginError(f"context {name} names no server.")
    user, user_file = find("user", context.user, User)
    return Context(name, context.namespace, cluster, cluster_file, user, context.user, user_file)


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError) as error:
        # The error's own text quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        where = f", at line {mark.line + 1}" if mark else ""
        raise LoginError(f"it is not valid YAML{where}.") from None


def _convert(raw: Any, shape: type[T], where: str) -> T:
    try:
        return msgspec.convert(_without_nulls(raw), shape, strict=False)
    except msgspec.ValidationError as error:
        # msgspec names types and keys, never values.
        raise LoginError(f"{error}{where}.") from None


def _without_nulls(raw: Any) -> Any:
    """kubectl writes `env: null` and `users: null` for what is not set."""
    if isinstance(raw, dict):
        return {key: _without_nulls(value) for key, value in raw.items() if value is not None}
    return [_without_nulls(each) for each in raw] if isinstance(raw, list) else raw
