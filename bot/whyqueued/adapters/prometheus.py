"""Reads the DCGM exporter, the node exporter and cAdvisor from Prometheus."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
import requests

from whyqueued.config.prometheus import PrometheusConfig
from whyqueued.config.section import seconds
from whyqueued.errors import UserError
from whyqueued.model.records import Labels
from whyqueued.views.disk import PARENT_MOUNTS, POD_MOUNTS
from whyqueued.views.filters import Window
from whyqueued.views.readings import Disks, Filesystem, PodKey, Utilisation, Xid

# However long the range, a series is read at no more moments than this, which bounds the cost.
_STEPS = 360
_GPU_SECONDS, _CPU_SECONDS = 30, 300
# Unless labels are honoured, `pod` is the exporter itself, so it comes last.
_POD = ("exported_pod", "pod_name", "pod")
_NAMESPACE = ("exported_namespace", "pod_namespace", "namespace")
_HOST = ("node", "kubernetes_node", "nodename", "Hostname", "hostname", "instance")
_CONTAINERS = 'container!="",container!="POD",pod!=""'


class _Sample(msgspec.Struct):
    metric: Labels
    value: tuple[float, str]


class _Data(msgspec.Struct):
    result: list[_Sample] = []


class _Reply(msgspec.Struct):
    status: str
    data: _Data = msgspec.field(default_factory=_Data)


class Prometheus:
    def __init__(self, config: PrometheusConfig, clusters: int = 1) -> None:
        self._config, self._shared = config, clusters > 1

    def check(self) -> bool:
        urls = {*self._config.urls.values(), *filter(None, [self._config.url])}
        for url in urls:
            self._ask(url, {"query": "vector(1)"})
        return bool(urls)

    def utilisation(self, cluster: str, window: Window) -> Utilisation:
        over = _steps(window, _GPU_SECONDS)
        # Comparisons drop NaN and DCGM's huge "blank" values, which would spoil a mean.
        # On a MIG slice GPU_UTIL is absent or a false 0. Dividing by 1 drops the metric's name,
        # which makes one series of a GPU that has now one metric and now the other.
        whole = self._series(cluster, "DCGM_FI_DEV_GPU_UTIL", 'GPU_I_ID="",GPU_I_PROFILE=""')
        engine = self._series(cluster, "DCGM_FI_PROF_GR_ENGINE_ACTIVE")
        busy = f"(({whole} >= 0 <= 100) / 100 or ({engine} >= 0 <= 1) / 1)"
        by_pod = f"sum by ({','.join(_POD + _NAMESPACE)})"
        sums = self._by_pod(cluster, f"{by_pod} (sum_over_time({busy}{over}))", window.end)
        counts = self._by_pod(cluster, f"{by_pod} (count_over_time({busy}{over}))", window.end)
        spent = self._series(cluster, "container_cpu_usage_seconds_total", _CONTAINERS)
        rates = _sum_of_containers(f"rate({spent}[{_CPU_SECONDS}s])")
        cpus = f"avg_over_time({rates}{_steps(window, _CPU_SECONDS)})"
        return Utilisation(
            gpu={pod: sums[pod] / count for pod, count in counts.items() if pod in sums},
            cpu=self._by_pod(cluster, cpus, window.end),
        )

    def disks(self, cluster: str, at: float) -> Disks:
        mounts = f'mountpoint=~"{"|".join(POD_MOUNTS + PARENT_MOUNTS)}"'
        size, available, read_only = (
            {
                frozenset(labels.items()): value
                for labels, value in self._query(cluster, self._series(cluster, name, mounts), at)
            }
            for name in (f"node_filesystem_{n}" for n in ("size_bytes", "avail_bytes", "readonly"))
        )
        machines = self._query(cluster, self._series(cluster, "node_uname_info"), at)
        names = {labels.get("instance"): labels.get("nodename", "") for labels, _ in machines}
        filesystems = []
        for key in size.keys() & available.keys():
            labels = dict(key)
            hosts = _hosts({"nodename": names.get(labels.get("instance"), "")} | labels)
            figures = (size[key], available[key], bool(read_only.get(key)))
            if size[key] > 0:
                filesystems.append(Filesystem(hosts, labels["mountpoint"], *figures))
        written = self._series(cluster, "container_fs_usage_bytes", _CONTAINERS)
        return Disks(filesystems, self._by_pod(cluster, _sum_of_containers(written), at))

    def xids(self, cluster: str, at: float) -> Sequence[Xid]:
        """A code is new only if its GPU was being read an hour ago, and had another then."""

        def read(name: str, offset: str = "") -> dict[str, tuple[Labels, float]]:
            series = f"{self._series(cluster, name)} {offset}"
            found = self._query(cluster, f"max by (UUID,gpu,{','.join(_HOST)}) ({series})", at)
            return {_gpu(labels): (labels, value) for labels, value in found}

        codes = {gpu: each for gpu, each in read("DCGM_FI_DEV_XID_ERRORS").items() if each[1] > 0}
        if not codes:
            return ()
        earlier = dict.fromkeys(read("DCGM_FI_DEV_FB_USED", "offset 1h"), 0.0)
        earlier |= {g: n for g, (_, n) in read("DCGM_FI_DEV_XID_ERRORS", "offset 1h").items()}
        return [
            Xid(_hosts(labels), labels.get("gpu", "?"), int(code), earlier.get(gpu, code) != code)
            for gpu, (labels, code) in codes.items()
        ]

    def _series(self, cluster: str, name: str, *matchers: str) -> str:
        if label := self._config.cluster_label:
            # A JSON string is a PromQL string, so a cluster's name stays a name.
            matchers = (*matchers, f"{label}={json.dumps(cluster, ensure_ascii=False)}")
        return f"{name}{{{','.join(matchers)}}}"

    def _by_pod(self, cluster: str, query: str, at: float) -> dict[PodKey, float]:
        sums: dict[PodKey, float] = defaultdict(float)
        for labels, value in self._query(cluster, query, at):
            if pod := _first(labels, _POD):
                sums[_first(labels, _NAMESPACE), pod] += value
        return dict(sums)

    def _query(self, cluster: str, query: str, at: float) -> Iterator[tuple[Labels, float]]:
        for sample in self._ask(self._url(cluster), {"query": query, "time": f"{at:.3f}"}):
            sample.metric.pop("__name__", None)
            if math.isfinite(value := float(sample.value[1])):
                yield sample.metric, value

    def _url(self, cluster: str) -> str:
        config = self._config
        if cluster in config.urls:
            return config.urls[cluster]
        if config.url is None:
            raise UserError("no Prometheus is configured")
        if self._shared and config.cluster_label is None:
            raise UserError(
                "several clusters share one Prometheus, and prometheus.cluster_label is not set"
            )
        return config.url

    def _ask(self, url: str, form: dict[str, str]) -> list[_Sample]:
        """The reason is shown to anyone, so it never quotes the server or its address."""
        config = self._config
        token = config.token.read("prometheus.token") if config.token else None
        try:
            reply = requests.post(
                f"{url.rstrip('/')}/api/v1/query",
                data=form | {"timeout": str(seconds(config.timeout))},
                headers={"Authorization": f"Bearer {token}"} if token else {},
                verify=config.ca_file or True,
                timeout=seconds(config.timeout),
                allow_redirects=False,
            )
            if reply.status_code != 200:
                raise UserError(f"Prometheus answered HTTP {reply.status_code}")
            return msgspec.json.decode(reply.content, type=_Reply).data.result
        except requests.Timeout:
            raise UserError(f"Prometheus did not answer within {config.timeout}") from None
        except requests.exceptions.SSLError:
            raise UserError("the certificate of Prometheus is not trusted") from None
        except OSError:
            raise UserError("Prometheus could not be reached") from None
        except msgspec.DecodeError:
            raise UserError("prometheus.url did not answer as Prometheus does") from None


def _steps(window: Window, shortest: int) -> str:
    step = max(shortest, math.ceil(window.seconds / _STEPS))
    return f"[{max(round(window.seconds), step)}s:{step}s]"


def _sum_of_containers(series: str) -> str:
    """`max`, because two jobs often scrape the same kubelet."""
    return f"(sum by (namespace,pod) (max by (namespace,pod,container) ({series} >= 0)))"


def _first(labels: Labels, names: Sequence[str]) -> str:
    return next(filter(None, map(labels.get, names)), "")


def _hosts(labels: Labels) -> tuple[str, ...]:
    return tuple(labels[name].rsplit(":", 1)[0] for name in _HOST if labels.get(name))


def _gpu(labels: Labels) -> str:
    return labels.get("UUID") or f"{_first(labels, _HOST)}/{labels.get('gpu')}"
