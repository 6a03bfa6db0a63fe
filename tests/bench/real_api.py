"""The production cluster, loaded into a real API server."""

import re
from concurrent.futures import ThreadPoolExecutor

from tests.bench.measure import Row, compared, in_turn
from tests.bench.production import production_cluster
from tests.support.bot_process import BotProcess
from tests.support.control_plane import ControlPlane
from tests.support.faulty_proxy import FaultyProxy
from tests.support.slack_standin import SlackStandIn, text_of

_REPEATS = 3
_ASKERS = 10
# The server makes these on a timer, whether or not anyone asks.
_BACKGROUND = re.compile(r"watch=true|^/apis(/[^/]+/[^/]+)?$|/configmaps/")


def run(folder, run):
    if run.traces is None:
        yield Row("the production cluster", "skipped: no --traces folder was given")
        return
    with ControlPlane(folder, scheduler=False, controllers=False) as plane:
        name = "/".join(load(plane, list(production_cluster(run.traces)))[0])
        explain = ("-m", "whyqueued", "explain", name, "--kubeconfig", plane.kubeconfig)
        costs = in_turn(run.versions, _REPEATS, *explain)
    yield compared("cold `explain`, live, production cluster", *costs, 2)


def requests(folder, run):
    if run.traces is None:
        yield Row("API requests", "skipped: no --traces folder was given")
        return
    with ControlPlane(folder, scheduler=False, controllers=False) as plane:
        yield from _requests(plane, folder, load(plane, list(production_cluster(run.traces))))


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
            assert name in text_of(reply)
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
            ratio="aim: a handful, no list",
            met=most <= 5 and not reads,
        )
