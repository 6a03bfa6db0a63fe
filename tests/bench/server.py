"""The whole server at 150,000 pods, with a real Redis and auto-post sweeps running."""

import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.bench.api_standin import CLOCK, api_standin
from tests.bench.measure import Row, megabytes
from tests.bench.synthetic import waiting
from tests.support.bot_process import BotProcess
from tests.support.processes import wait_until
from tests.support.redis_server import RedisServer
from tests.support.slack_standin import SlackStandIn, text_of

NODES = 5000
COMMANDS = 50
SOAK_MINUTES = 30
_PATIENCE = 600


class Rig:
    def __init__(self, api, slack, bot, observations):
        self.api, self.slack, self.bot, self._observations = api, slack, bot, observations

    def observed(self, since):
        """How far behind the snapshot was, and whether it said so, ten times a second."""
        lines = self._observations.read_text().split("\n")[:-1]
        rows = [[float(word) for word in line.split()] for line in lines]
        return [(behind, bool(stale)) for at, behind, stale in rows if at >= since]

    def ask(self, number):
        namespace, name = waiting(NODES)[number]
        return self.slack.command(f"{namespace}/{name}", user=f"U{number % COMMANDS}")

    def await_answers(self, turns):
        self.slack.wait_for(lambda: all(turn.replies for turn in turns), _PATIENCE)
        assert all("Still unable to resolve" in text_of(turn.reply()) for turn in turns)

    def relist(self):
        began = time.time()
        self.api.tell("forget")

        def recovered():
            stale = [stale for _, stale in self.observed(began)]
            return any(stale) and not stale[-1]

        wait_until(recovered, "a relist", _PATIENCE, interval=1)
        return time.time() - began

    def peak_megabytes(self):
        status = Path(f"/proc/{self.bot.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


@contextmanager
def _rig(folder, sweep_every):
    with api_standin(folder, NODES) as api, RedisServer(folder) as redis, SlackStandIn() as slack:
        for channel in ("C1", "C2"):
            slack.add_channel(channel)
        for number in range(COMMANDS):
            slack.add_user(f"U{number}")
        config = {
            "clusters": [{"kubeconfig": api.kubeconfig}],
            "access": {"mode": "open"},
            "redis": {"url": redis.url},
            "alerts": {"rules": [{"channel": "C2"}], "interval": sweep_every},
        }
        bot, observations = BotProcess(folder, slack, config), folder / "observations"
        bot.arguments[2:3] = ["tests.bench.observed_bot", str(observations), *CLOCK]
        with bot:
            yield Rig(api, slack, bot, observations)


def run(folder, _):
    # With so short an interval, one sweep or the next is under way throughout.
    with _rig(folder, sweep_every="0.1s") as rig:
        rig.slack.wait_for(lambda: rig.slack.messages("C2"), _PATIENCE)
        rig.api.tell("churn?500")
        began = time.time()
        time.sleep(10)
        asked = time.time()
        with ThreadPoolExecutor(COMMANDS) as pool:
            turns = list(pool.map(rig.ask, range(COMMANDS)))
        rig.await_answers(turns)
        answered = time.time() - asked
        time.sleep(10)
        ack = max(turn.ack_seconds for turn in turns)
        behind = max(behind for behind, _ in rig.observed(began))
        rig.slack.violations[:] = [v for v in rig.slack.violations if "acknowledged" not in v]
        yield Row(
            f"500 pod changes a second, sweeps, and {COMMANDS} commands at once",
            f"acknowledged within {ack:.2f} s, all answered in {answered:.1f} s; "
            f"snapshot at most {behind:.2f} s behind",
            "3 s; 2 s behind",
            ack < 3 and behind < 2,
        )

        seconds = rig.relist()
        peak = rig.peak_megabytes()
        result = f"peak {peak:.0f} MB; the relist took {seconds:.0f} s under that load"
        yield Row("server memory at 150,000 pods, through a relist", result, "500 MB", peak < 500)


def soak(folder, _):
    """Replaces every running pod, with a question a minute and a relist every ten."""
    with _rig(folder, sweep_every="30s") as rig:
        rig.api.tell("churn?250")
        began, resident = time.monotonic(), []
        for minute in range(SOAK_MINUTES):
            rig.await_answers([rig.ask(minute)])
            if minute % 10 == 2:
                rig.relist()
            time.sleep(max(0, began + 60 * (minute + 1) - time.monotonic()))
            resident.append(megabytes(rig.bot.pid))
            print(f"minute {minute + 1}: {resident[-1]:.0f} MB", file=sys.stderr)
        peak = rig.peak_megabytes()
    middle, last = statistics.median(resident[10:20]), statistics.median(resident[20:])
    yield Row(
        f"server memory over {SOAK_MINUTES} minutes of churn",
        f"peak {peak:.0f} MB; every third minute: {', '.join(f'{r:.0f}' for r in resident[2::3])}",
        "500 MB; the last ten minutes within 3% of the ten before",
        peak < 500 and last < middle * 1.03,
    )
