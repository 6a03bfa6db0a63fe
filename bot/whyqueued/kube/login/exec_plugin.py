"""Runs a kubeconfig's `exec` login plugin, such as `aws eks get-token` or kubelogin."""

import base64
import os
import subprocess
import sys
from datetime import datetime

import msgspec

from whyqueued.kube.login.kubeconfig import Context, ExecPlugin, LoginError

_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"
# Long enough to finish a login in a browser.
_TIMEOUT = 300


class ExecStatus(msgspec.Struct, frozen=True, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: ExecStatus


def run(plugin: ExecPlugin, context: Context, authority: bytes) -> ExecStatus:
    """The plugin shares our standard error, where it prompts and explains its failures."""
    on_terminal = bool(sys.stdin and sys.stdin.isatty())
    interactive = on_terminal and plugin.interactive_mode != "Never"
    if plugin.interactive_mode == "Always" and not interactive:
        raise LoginError(f"its login plugin {plugin.command} needs a terminal.")
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(context, authority)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = os.environ | {each.name: each.value for each in plugin.env}
    is_path = os.sep in plugin.command
    try:
        done = subprocess.run(
            [
                context.user_file.parent / plugin.command if is_path else plugin.command,
                *plugin.args,
            ],
            env=environment | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=_TIMEOUT,
            check=True,
        )
        status = msgspec.json.decode(done.stdout, type=_ExecCredential).status
    except OSError as error:
        reason = f"its login plugin {plugin.command} cannot be run: {error.strerror}."
        raise LoginError(f"{reason} {plugin.install_hint}".strip()) from None
    except (subprocess.SubprocessError, msgspec.DecodeError):
        status = ExecStatus()
    if not status.token and not (status.client_certificate_data and status.client_key_data):
        raise LoginError(f"its login plugin {plugin.command} gave no credentials. Log in again.")
    return status


def _cluster_info(context: Context, authority: bytes) -> dict[str, object]:
    cluster = context.cluster
    shared = msgspec.structs.replace(
        cluster,
        certificate_authority="",
        certificate_authority_data=base64.b64encode(authority).decode(),
        extensions=(),
    )
    settings = (each.extension for each in cluster.extensions if each.name == _CLUSTER_EXTENSION)
    return {**msgspec.to_builtins(shared), "config": next(settings, None)}
