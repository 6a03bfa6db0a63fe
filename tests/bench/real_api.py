"""The production cluster, loaded into a real API server."""

import re
from concurrent.futures import ThreadPoolExecutor

import urllib3
from kubernetes.client import CoreV1Api
from kubernetes.config import new_client_from_config

from tests.bench.measure import Row, cost_of, median, python
from tests.bench.production import production_cluster
from tests.bench.warm import ANSWERS, figures_of
from tests.support.bot_process import BotProcess
from tests.support.control_plane import ControlPlane
from tests.support.faulty_proxy import FaultyProxy
from tests.support.slack_standin import SlackStandIn, text_of

_REPEATS = 5
_ASKERS = 10
_START_UP = "import whyqueued.cli.main, whyqueued.cli.explain, whyqueued.kube.listing"
# The server makes these on a timer, whether or not anyone asks.
_BACKGROUND = re.compile(r"watch=true|^/apis(/[^/]+/[^/]+)?$|/configmaps/")


def run(folder, options):
    if options.traces is None:
        yield Row("the production cluster", "skipped: no --traces folder was given")
        return
    with ControlPlane(folder, scheduler=False, controllers=False) as plane:
        names = load(plane, list(production_cluster(options.traces)))
        yield from _speed(plane, names[:: len(names) // ANSWERS or 1])
        yield from _requests(plane, folder, names)


def load(plane, manifests):
    """Returns the namespace and name of each waiting pod."""
    pods = [each for each in manifests if each["kind"] == "Pod"]
    for each in manifests:
        if each["kind"] != "Pod":
            plane.api.create(each)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(plane.api.create, pods))
    unplaced = [pod["metadata"] for pod in pods if "nodeName" not in pod["spec"]]
    return [(metadata["namespace"], metadata["name"]) for metadata in unplaced]


def _download(plane):
    pool = urllib3.connection_from_url(plane.url, ca_certs=plane.ca)
    for kind in ("nodes", "pods"):
        headers = {"Authorization": f"Bearer {plane.tokens['admin']}"}
        assert pool.request("GET", f"/api/v1/{kind}", headers=headers).status == 200


def _as_client_models(plane):
    with new_client_from_config(plane.kubeconfig) as client:
        assert CoreV1Api(client).list_node().items
        assert CoreV1Api(client).list_pod_for_all_namespaces().items


def _speed(plane, names):
    explain = ["-m", "whyqueued", "explain", "/".join(names[0]), "--kubeconfig", plane.kubeconfig]
    rounds = [
        (cost_of(_download, plane), cost_of(python, "-c", _START_UP), cost_of(python, *explain))
        for _ in range(_REPEATS)
    ]
    download, start_up, cold = map(median, zip(*rounds, strict=True))
    yield Row("downloading the production cluster's nodes and pods", str(download))
    yield Row("listing them as the Python client's models", str(cost_of(_as_client_models, plane)))

    warm = median(figures_of(plane.kubeconfig, names).answers)
    speed_up = download.wall / warm.wall
    result = f"median {warm}: {speed_up:.0f}× faster than the download"
    yield Row("warm answer, production", result, "30× faster", speed_up >= 30)

    ratio = (cold.wall - start_up.wall) / download.wall
    result = f"{cold}: {ratio:.2f}× the download, plus {start_up.wall:.2f} s of start-up"
    yield Row("cold `explain`, production", result, "within 1.5×, plus start-up", ratio <= 1.5)


def _requests(plane, folder, names):
    """In the access mode that asks the cluster most, two questions each from ten people."""
    with FaultyProxy(plane) as proxy, SlackStandIn() as slack:
        config = {
            "clusters": [{"kubeconfig": plane.kubeconfig_for("admin", url=proxy.url)}],
            "access": {"mode": "person"},
        }
        slack.add_channel("C1")
        for number, (namespace, _) in enumerate(names[:_ASKERS]):
            slack.add_user(f"U{number}", email=f"user-{number}@example.com")
            rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}
            plane.api.grant(f"user-{number}@example.com", [rule], namespace)

        def ask(number, namespace, name):
            before = len(proxy.requests)
            reply = slack.command(f"{namespace}/{name}", user=f"U{number}").reply()
            assert "Still unable to resolve" in text_of(reply)
            return [each for each in proxy.requests[before:] if not _BACKGROUND.search(each[1])]

        made = {"someone's first question": [], "their next": []}
        with BotProcess(folder, slack, config):
            for number, (namespace, _) in enumerate(names[:_ASKERS]):
                theirs = (each for each in names if each[0] == namespace)
                for counted, workload in zip(made.values(), theirs, strict=False):
                    counted.append(ask(number, *workload))
    for question, counted in made.items():
        most = max(map(len, counted))
        reads = sum(method == "GET" for requests in counted for method, _ in requests)
        yield Row(
            f"API requests with `access.mode: person`, {question}",
            f"at most {most}; reads or lists: {reads}",
            "a handful, no list",
            most <= 5 and not reads,
        )
