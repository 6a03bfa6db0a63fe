"""Two teams on one full node. Everything of the second team's carries MARKER."""

import time
from dataclasses import replace

import msgspec

from tests.support.builders import NOW, cluster, node, running, stuck_job
from tests.support.slack_bot import serve_in_process
from tests.support.slack_limits import text_of, walk
from whyqueued.config.root import Config

MARKER = "zebra"
OPEN = {"mode": "open"}
NODE = node("gpu-1", gpus=8)
THEIRS = [
    running(f"{MARKER}-holder", on="gpu-1", gpus=8, namespace=MARKER, labels={"owner": MARKER}),
    *stuck_job(f"{MARKER}-train", gpus=2, namespace=MARKER, labels={"owner": "user-b"}),
]
OURS = stuck_job("llama-ft", gpus=4, namespace="nlp", labels={"owner": "user-a"})


class Cluster:
    """A source whose objects a test can change."""

    def __init__(self, *objects, name="east"):
        self.name = name
        self.hold(*objects)

    def hold(self, *objects):
        self._snapshot = replace(cluster(*objects), cluster=self.name, is_dump=False, unread=())
        self._began = time.time()

    def snapshot(self):
        return replace(self._snapshot, now=NOW + time.time() - self._began)


def two_teams(*more):
    return Cluster(NODE, *THEIRS, *OURS, *more)


def serve(slack, /, *sources, access=OPEN, **settings):
    config = msgspec.convert({"access": access, **settings}, Config)
    return serve_in_process(slack, sources or [two_teams()], config)


def ask(slack, text, **who):
    return text_of(slack.command(text, **who).reply())


def labels(reply):
    return [part["text"]["text"] for part in walk(reply) if part.get("type") == "button"]
