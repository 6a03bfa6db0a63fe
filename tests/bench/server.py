"""The whole server on the synthetic cluster, with a real Redis and auto-post sweeps running."""

import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.bench.api_standin import CLOCK
from tests.bench.measure import Row, megabytes, seconds
from tests.bench.synthetic import waiting
from tests.support.bot_process import BotProcess
from tests.support.processes import wait_until
from tests.support.redis_server import RedisServer
from tests.support.slack_standin import SlackStandIn, text_of

COMMANDS = 50
SOAK_MINUTES = 30
_PATIENCE = 600
_SETTLING_SECONDS = 5


class Rig:
    def __init__(self, api, slack, bot, observations, names):
        self._names = names
        self.api, self.slack, self.bot, self._observations = api, slack, bot, observations

    def observed(self, since):
        """How far behind the snapshot was, and whether it said so, ten times a second."""
        lines = self._observations.read_text().split("\n")[:-1]
        rows = [[float(word) for word in line.split()] for line in lines]
        return [(behind, bool(stale)) for at, behind, stale in rows if at >= since]

    def ask(self, number, command=""):
        namespace, name = self._names[number]
        return name, self.slack.command(
            f"{command}{namespace}/{name}", user=f"U{number % COMMANDS}"
        )

    def await_answers(self, asked):
        self.slack.wait_for(lambda: all(turn.replies for _, turn in asked), _PATIENCE)
        for name, turn in asked:
            text = text_of(turn.reply())
            assert name in text, text
            assert turn.reply().get("blocks", [])[1:], text

    def bundle(self):
        self.ask(0, "bundle ")
        self.slack.wait_for(lambda: self.slack.files, _PATIENCE)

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
def _rig(folder, run, version, sweep_every):
    api, folder = run.api, Path(tempfile.mkdtemp(dir=folder))
    with RedisServer(folder) as redis, SlackStandIn() as slack:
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
        observed = ["-m", "tests.bench.observed_bot", str(observations), *CLOCK]
        bot.arguments[:3] = [*version.python, *observed]
        with bot:
            try:
                yield Rig(api, slack, bot, observations, waiting(run.nodes))
            finally:
                api.tell("churn?0")


def _under_load(rig):
    """Seconds until the last acknowledgement and the last answer, and the snapshot's worst lag."""
    rig.api.tell("churn?500")
    began = time.time()
    time.sleep(_SETTLING_SECONDS)
    asked = time.time()
    with ThreadPoolExecutor(COMMANDS) as pool:
        turns = list(pool.map(rig.ask, range(COMMANDS)))
    rig.await_answers(turns)
    answered = time.time() - asked
    time.sleep(_SETTLING_SECONDS)
    rig.slack.violations[:] = [v for v in rig.slack.violations if "acknowledged" not in v]
    ack = max(turn.ack_seconds for _, turn in turns)
    # The first readings may be of a clock that stopped with an earlier run's churn.
    return ack, answered, max(behind for behind, _ in rig.observed(began + 2))


def run(folder, run):
    # With so short an interval, one sweep or the next is under way throughout.
    with _rig(folder, run, run.versions[0], sweep_every="0.1s") as rig:
        old_ack, old, old_lag = _under_load(rig)
    with _rig(folder, run, run.versions[1], sweep_every="0.1s") as rig:
        ack, new, lag = _under_load(rig)
        ratio = f"{old / new:.1f}×; aim 6×"
        measure = f"{COMMANDS} commands at once, under churn and sweeps: all answered"
        yield Row(measure, seconds(new), seconds(old), ratio, old / new >= 6)
        yield Row("all acknowledged", seconds(ack), seconds(old_ack), "aim: under 3 s", ack < 3)
        yield Row(
            "the snapshot's worst lag", seconds(lag), seconds(old_lag), "aim: under 2 s", lag < 2
        )
        relist = rig.relist()
        rig.bundle()
        peak = rig.peak_megabytes()
    yield Row("a relist under that load", seconds(relist))
    measure = "the server's peak memory, through all that and a bundle"
    yield Row(measure, f"{peak:.0f} MB", ratio="aim: under 500 MB", met=peak < 500)


def soak(folder, run):
    """Replaces every running pod, with a question a minute and a relist every ten."""
    with _rig(folder, run, run.versions[1], sweep_every="30s") as rig:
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
        ratio="aim: under 500 MB, and the last ten minutes within 3% of the ten before",
        met=peak < 500 and last < middle * 1.03,
    )
