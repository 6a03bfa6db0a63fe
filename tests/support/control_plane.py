"""A real Kubernetes control plane on loopback. Nodes are made up, so nothing really runs."""

import secrets
import subprocess

import yaml

from tests.support.kube_api import KubeApi
from tests.support.processes import Process, answers, free_port, wait_until
from tests.support.programs import program

USERS = ("user-a", "user-b", "user-c", "user-d")
"""Can log in, and may do nothing until a test grants it."""


class ControlPlane:
    """`scheduler_config` is merged into a KubeSchedulerConfiguration: extenders, profiles."""

    def __init__(
        self, folder, *, scheduler=True, controllers=True, scheduler_config=None, apiserver_flags=()
    ):
        self.folder = folder
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca = str(folder / "certs" / "apiserver.crt")
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", *USERS)}
        self.kubeconfig = self.kubeconfig_for("admin")
        self.api = KubeApi(self.url, self.ca, self.tokens["admin"])
        etcd_url = f"http://127.0.0.1:{free_port()}"
        self.etcd = self._etcd(etcd_url)
        self.apiserver = self._apiserver(etcd_url, apiserver_flags)
        self.scheduler = self._scheduler(scheduler_config or {})
        self.controllers = self._controllers()
        self._wanted = [self.etcd, self.apiserver]
        self._wanted += [self.scheduler] * scheduler + [self.controllers] * controllers

    def __enter__(self):
        try:
            for process in self._wanted:
                process.start()
            wait_until(lambda: self.api.get("v1", "Namespace", "default"), "namespace default")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in (self.controllers, self.scheduler, self.apiserver, self.etcd):
            process.stop()

    def kubeconfig_for(self, user, *, credentials=None, namespace=None, url=None):
        """For one of USERS; or for any name, given `credentials` such as `{"token": ...}`."""
        context = {"cluster": "test", "user": user}
        if namespace:
            context["namespace"] = namespace
        cluster = {"server": url or self.url, "certificate-authority": self.ca}
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": context}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": credentials or {"token": self.tokens[user]}}],
        }
        path = self.folder / f"{user}-{secrets.token_hex(4)}.kubeconfig"
        path.write_text(yaml.safe_dump(content))
        return str(path)

    def _process(self, name, *flags, ready=lambda: True):
        return Process([program(name), *flags], self.folder / f"{name}.log", ready)

    def _etcd(self, url):
        peer = f"http://127.0.0.1:{free_port()}"
        return self._process(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--quota-backend-bytes=8000000000",
            "--unsafe-no-fsync",
            ready=lambda: answers(f"{url}/health"),
        )

    def _apiserver(self, etcd_url, flags):
        key, tokens = self.folder / "service-accounts.key", self.folder / "tokens.csv"
        generate = ["ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key]
        subprocess.run([program("openssl"), *generate], check=True, capture_output=True)
        tokens.write_text(
            "".join(
                f"{token},{user},{user}{',system:masters' * (user == 'admin')}\n"
                for user, token in self.tokens.items()
            )
        )
        admin = {"Authorization": f"Bearer {self.tokens['admin']}"}
        return self._process(
            "kube-apiserver",
            f"--etcd-servers={etcd_url}",
            f"--cert-dir={self.folder / 'certs'}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer={self.url}",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *flags,
            ready=lambda: answers(f"{self.url}/readyz", verify=self.ca, headers=admin),
        )

    def _scheduler(self, extra):
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.kubeconfig, "qps": 1000, "burst": 1000},
            "leaderElection": {"leaderElect": False},
            "podMaxBackoffSeconds": 1,
        }
        path = self.folder / "scheduler.yaml"
        path.write_text(yaml.safe_dump(config | extra))
        return self._process("kube-scheduler", f"--config={path}", "--secure-port=0")

    def _controllers(self):
        return self._process(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
            # With no kubelets, the first would mark every node as lost.
            "--controllers=*,-nodelifecycle,-ttl",
        )
