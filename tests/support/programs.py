"""Installs the real servers from conda-forge into `.servers/`, once, on first use."""

import asyncio
import fcntl
import os
import shutil
from pathlib import Path

SERVERS = Path(__file__).parents[2] / ".servers"
KUBERNETES_VERSION = os.environ.get("WHYQUEUED_TEST_KUBERNETES", "1.34")

_KUBERNETES = f"kubernetes-server={KUBERNETES_VERSION}"
_PACKAGES = {
    "etcd": "etcd",
    "helm": "kubernetes-helm",
    "kube-apiserver": _KUBERNETES,
    "kube-controller-manager": _KUBERNETES,
    "kube-scheduler": _KUBERNETES,
    "kubectl": f"kubernetes-client={KUBERNETES_VERSION}",
    "openssl": "openssl",
    "prometheus": "prometheus",
    "redis-server": "redis-server=7",
}


def program(name):
    package = _PACKAGES[name]
    prefix = SERVERS / package.replace("=", "-")
    finished = prefix / "installed"
    if not finished.exists():
        SERVERS.mkdir(exist_ok=True)
        with (SERVERS / f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(package, prefix))
                finished.touch()
    return str(prefix / "bin" / name)


async def _install(package, prefix):
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)
