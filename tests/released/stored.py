"""What a real server of release 4507e17 stored, and today's server restored from it.

The state holds an open post about `team-a/late-job` with a subscriber and an acknowledgement, a
snoozed digest, a filed ticket for `want-l4`, an unfiled one for `train`, and a minute of history.
In the cluster, words that start with `zq` are other tenants' and those with `sx` are secrets.
"""

import base64
import gzip
import json
import time
from dataclasses import replace
from pathlib import Path

import msgspec
import yaml

from tests.support.builders import cluster
from tests.support.slack_bot import serve_in_process
from whyqueued.adapters.redis import in_memory
from whyqueued.config.root import Config

FOLDER = Path(__file__).parent / "4507e17"
TEAM, ON_CALL = "CTEAMA", "CONCALL"
OWNER, OPERATOR = "UA", "UOPS"


def stored(name):
    return json.loads(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))


def settings():
    return yaml.safe_load((FOLDER / "config.yaml").read_text())


def restore_redis(redis):
    for each in stored("redis")["keys"]:
        name, value = each["key"], each["value"]
        match each["type"]:
            case "string":
                redis.set(name, _bytes(value))
            case "hash":
                redis.hset(name, mapping={field: _bytes(text) for field, text in value.items()})
            case "set":
                redis.sadd(name, *value)
            case "zset":
                redis.zadd(name, dict(value))
            case other:
                raise ValueError(other)
        if each["ttl_ms"] is not None:
            redis.pexpire(name, each["ttl_ms"])


def _bytes(value):
    return base64.b64decode(value["base64"]) if isinstance(value, dict) else value


class RestoredServer:
    """Also the source of its one cluster. The clock starts where the state was saved."""

    name = "training"

    def __init__(self, slack, tickets, monkeypatch):
        self.slack, self.tickets = slack, tickets
        real = time.time
        self._ahead = stored("redis")["saved_at"] - real()
        for clock in ("time.time", "slack_sdk.signature.time"):
            monkeypatch.setattr(clock, lambda: real() + self._ahead)
        self.holds(stored("cluster")["items"])
        self._restore_slack()
        self.redis = in_memory()
        restore_redis(self.redis)
        written = settings()
        del written["prometheus"], written["redis"]
        written["tickets"] |= tickets.section()
        self.config = msgspec.convert(written, Config, strict=False)
        self.bot = serve_in_process(slack, [self], self.config, self.redis)

    def holds(self, objects):
        self._snapshot = replace(cluster(*objects), cluster=self.name, is_dump=False)

    def snapshot(self):
        return replace(self._snapshot, now=time.time())

    def run(self, rounds=3, after=2):
        """Every background step, as the server's loops would take them."""
        for _ in range(rounds):
            self._ahead += after
            for step in self.bot.loops.steps.values():
                step()

    def ask(self, text, user=OWNER, channel=TEAM):
        return self._settled(self.slack.command(text, user, channel))

    def click(self, surface, name, user=OWNER):
        return self._settled(self.slack.click(surface, name, user))

    def _settled(self, turn):
        assert self.bot.router.drain(60)
        return turn.replies

    def _restore_slack(self):
        saved, slack = stored("slack"), self.slack
        slack.rate_limits = False
        slack.users |= saved["users"]
        for name, channel in saved["channels"].items():
            slack.add_channel(name, people=set(channel.pop("members")))
            slack.channels[name] |= channel
        for name, messages in saved["messages"].items():
            slack._history[name] += messages
