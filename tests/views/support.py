"""A small cluster whose figures can be worked out by hand, and ways to ask about it."""

from dataclasses import replace

from tests.support.builders import NOW, cluster, job, node, running, stuck_job
from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.access.filter import Visible
from whyqueued.adapters.history import History
from whyqueued.adapters.redis import in_memory
from whyqueued.config.history import HistoryConfig
from whyqueued.config.root import Config
from whyqueued.render.views.text import ViewText
from whyqueued.services.explain import Explainer, FixedSource
from whyqueued.services.usage.dashboard import Dashboard
from whyqueued.services.usage.sampler import sample
from whyqueued.services.usage.sources import Usage
from whyqueued.views import grammar
from whyqueued.views.filters import DAY, HOUR
from whyqueued.views.readings import Disks, Utilisation

POOL = "eks.amazonaws.com/nodegroup"
NLP = Audience(grants=frozenset({"nlp"}))


def in_pool(name, model, region="us-west-2"):
    return {POOL: name, "nvidia.com/gpu.product": model, "topology.kubernetes.io/region": region}


H100, A10 = in_pool("train", "NVIDIA-H100"), in_pool("small", "NVIDIA-A10", "eu-west-1")


def task(name, namespace, user, gpus, on, hours=2):
    labels, age = {"owner": user}, hours * HOUR
    return running(name, namespace=namespace, labels=labels, gpus=gpus, on=on, age=age)


def two_teams():
    """`train` has 40 GPUs: 16 used, 9 unavailable, 8 free on one node and 7 stranded."""
    common = {"namespace": "nlp", "gpus": 4, "age": 30 * HOUR}
    pretrain = job("pretrain", 2, labels={"owner": "user-a"}, **common)
    return [
        *(node(f"h{n}", labels=H100) for n in (1, 2, 3)),
        node("h4", labels=H100, cordoned=True),
        node("h5", labels=H100, healthy_gpus=7),
        node("s1", gpus=2, labels=A10),
        node("c1", gpus=0),
        pretrain,
        running("pretrain-0", on="h1", owner=pretrain, **common),
        running("pretrain-1", on="h2", owner=pretrain, **common),
        task("jupyter-b", "nlp", "user-b", 1, "h1", hours=5),
        task("secret-model", "vision", "secret-user", 7, "h5"),
        task("secret-eval", "vision", "secret-user", 1, "s1"),
        task("etl", "nlp", "user-a", 0, "c1"),
        *stuck_job(
            "big",
            2,
            namespace="nlp",
            labels={"owner": "user-a"},
            gpus=8,
            nodeSelector={POOL: "train"},
        ),
    ]


def live(*objects, name="main", at=NOW):
    return replace(cluster(*objects), cluster=name, now=at, is_dump=False)


class Readings:
    """For tests of the arithmetic. The queries are tested against Prometheus itself."""

    def __init__(self, gpu=(), cpu=(), filesystems=(), written=(), xids=()):
        self._utilisation = Utilisation(dict(gpu), dict(cpu))
        self._disks, self._xids = Disks(filesystems, dict(written)), xids

    def utilisation(self, cluster, window):
        return self._utilisation

    def disks(self, cluster, at):
        return self._disks

    def xids(self, cluster, at):
        return self._xids


def usage_with(redis=None, retention=35 * DAY, **readings):
    return Usage(Readings(**readings), History(redis or in_memory(), retention))


def watch(usage, snapshot, start, end, every=600):
    """Samples a cluster that stays the same from `start` to `end`."""
    config = Config(history=HistoryConfig(interval=f"{every}s"))
    for at in range(int(start) + every, int(end) + 1, every):
        sample(usage, replace(snapshot, now=at), config)


def ask(words, *snapshots, usage=None, audience=EVERYTHING, config=None):
    explainer = Explainer([FixedSource(each) for each in snapshots], config or Config())
    dashboard = Dashboard(explainer, usage or Usage(), audience)
    name, *rest = words.split()
    return dashboard.view(grammar.parse(name, rest, dashboard.now)).value


def column(view, name, table=None):
    return [row[name] for row in (view.rows(table) if table else view.tables[0].rows)]


def keyed(view, key, table=None):
    return {row[key]: row for row in (view.rows(table) if table else view.tables[0].rows)}


def notes(view):
    return " ".join(ViewText(Visible(view)).notes)
