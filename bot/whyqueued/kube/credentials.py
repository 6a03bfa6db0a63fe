"""Finds a cluster's address and credentials the way kubectl does."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from whyqueued.config.clusters import ClusterConfig
from whyqueued.errors import UserError

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
# The client reports a malformed file with whichever of these it happens to hit.
_UNUSABLE = (
    ConfigException,
    OSError,
    yaml.YAMLError,
    AttributeError,
    KeyError,
    TypeError,
    ValueError,
)


class Credentials(NamedTuple):
    configuration: Any
    context: str
    namespace: str | None


def load_credentials(cluster: ClusterConfig) -> Credentials:
    paths = cluster.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    if any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
        try:
            return _from_kubeconfig(paths, cluster.context)
        except _UNUSABLE as error:
            # A YAML error quotes the line, which may hold a token.
            cause = "it is not valid YAML" if isinstance(error, yaml.YAMLError) else error
            raise UserError(f"The kubeconfig {paths} cannot be used: {cause}") from error
    if cluster.kubeconfig or cluster.context or "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise UserError(
            f"There is no kubeconfig at {paths}. Name one with --kubeconfig, "
            "or read a saved dump with --from."
        )
    try:
        configuration = Configuration()
        load_incluster_config(configuration)
        return Credentials(configuration, "in-cluster", _OWN_NAMESPACE.read_text().strip())
    except _UNUSABLE as error:
        raise UserError(f"This pod's ServiceAccount cannot be used: {error}") from error


def _from_kubeconfig(paths: str, context: str | None) -> Credentials:
    merged = KubeConfigMerger(paths)
    # kubectl takes the first file's current context; the client would take the last one's.
    current = (file.get("current-context") for file in merged.config_files.values())
    context = context or next(filter(None, current), None)
    known = [entry["name"] for entry in merged.config.value["contexts"]]
    if context not in known:
        problem = f"it has no context {context}" if context else "it sets no current context"
        raise ConfigException(f"{problem}. Choose with --context from: {', '.join(known) or '—'}")
    loader = KubeConfigLoader(merged.config, active_context=context, config_base_path=None)
    configuration = Configuration(host="")
    loader.load_and_set(configuration)
    if not configuration.host:
        raise ConfigException(f"context {context} names no server")
    chosen = loader.current_context["context"]
    if not configuration.api_key and not configuration.cert_file:
        _refuse_failed_login(merged.config, chosen.get("user"))
    return Credentials(configuration, str(context), chosen.get("namespace"))


def _refuse_failed_login(config: Any, user: str | None) -> None:
    """With no token from its plugin or file, the client would go on as an anonymous user."""
    entry = "users" in config and config["users"].get_with_name(user, safe=True)
    if entry and "exec" in entry["user"]:
        command = entry["user"]["exec"]["command"]
        raise ConfigException(f"its login plugin {command} gave no credentials. Log in again.")
    if entry and "tokenFile" in entry["user"]:
        raise ConfigException(f"its token file {entry['user']['tokenFile']} is empty.")
