"""The whole Slack app on the Slack stand-in, with a cluster and a clock that the test moves."""

import time
from dataclasses import replace

import msgspec

from tests.support import builders
from tests.support.builders import cluster, node, running, stuck_job
from tests.support.slack_bot import serve_in_process
from tests.support.slack_standin import text_of
from whyqueued.adapters.redis import in_memory
from whyqueued.config.root import Config
from whyqueued.errors import UserError

MINUTE, HOUR, DAY = 60, 3600, 86400
TEAM, ON_CALL = "CTEAM", "CONCALL"
OWNER, COLLEAGUE, OUTSIDER = "UA", "UB", "UC"
ACCESS = {
    "mode": "channels",
    "channels": {TEAM: ["ml"], "COTHER": ["vision"], ON_CALL: ["*"]},
    "email_domain": "example.com",
}
FULL_NODE = (node("gpu-01"), running("holder", on="gpu-01", gpus=8))


def stuck(name="train", replicas=1, owner="user-a", **more):
    return stuck_job(name, replicas, labels={"owner": owner}, **{"gpus": 2} | more)


def started(name="train", on="gpu-01", **more):
    job = stuck(name, **more)[0]
    return [job, running(f"{name}-0", on=on, owner=job, age=0, **{"gpus": 2} | more)]


def populate(slack):
    for user in (OWNER, COLLEAGUE, OUTSIDER):
        slack.add_user(user, f"user-{user[1].lower()}@example.com")
    slack.add_channel(TEAM, people={OWNER, COLLEAGUE})
    slack.add_channel("COTHER", people={OUTSIDER})
    slack.add_channel(ON_CALL, people={COLLEAGUE})


class Cluster:
    def __init__(self, name):
        self.name, self.down = name, False
        self.holds()

    def holds(self, *objects, **fields):
        self.shows(replace(cluster(node("cpu-01", gpus=0), *objects), is_dump=False, **fields))

    def shows(self, snapshot):
        self._snapshot = replace(snapshot, cluster=self.name)

    def snapshot(self):
        if self.down:
            raise UserError("The cluster does not answer.")
        return replace(self._snapshot, now=time.time())


class Workplace:
    def __init__(self, slack, monkeypatch):
        self.slack, self.east, self.west = slack, Cluster("east"), Cluster("west")
        self.redis = in_memory()
        real = time.time
        self._ahead = builders.NOW - real()
        # The stand-in's rate limits, the in-memory Redis and Bolt's signatures all follow it.
        for clock in ("time.time", "slack_sdk.signature.time"):
            monkeypatch.setattr(clock, lambda: real() + self._ahead)
        populate(slack)

    def serve(self, alerts=None, **sections):
        """Starts a replica, to which clicks then go."""
        alerts = {"rules": [{"channel": TEAM}]} | (alerts or {})
        config = msgspec.convert({"access": ACCESS, "alerts": alerts} | sections, Config)
        self.bot = serve_in_process(self.slack, [self.east, self.west], config, self.redis)
        return self.bot

    def sweep(self, after=30, times=1, loop="alerts"):
        for _ in range(times):
            self._ahead += after
            self.bot.loops.steps[loop]()

    def read(self, where=TEAM):
        channel = f"D{where}" if where.startswith("U") else where
        return [text_of(each) for each in self.slack.messages(channel)]

    def post(self, channel=TEAM):
        (only,) = self.slack.messages(channel)
        return only

    def ask(self, text="train", user=OWNER, channel=TEAM):
        return self.slack.command(text, user, channel).reply()

    def click(self, surface, label, user=OWNER):
        turn = self.slack.click(surface, label, user)
        assert self.bot.router.drain(60)
        return text_of(turn.reply())
