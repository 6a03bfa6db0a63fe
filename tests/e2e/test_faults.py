"""Each fault happens to a real server process, which must carry on by itself."""

import os
import re
import signal

import pytest
import requests

from tests.e2e.scene import WAITS, ask_until, serving, stuck_job
from tests.support.bot_process import BotProcess
from tests.support.chart import install_rights
from tests.support.control_plane import ControlPlane
from tests.support.processes import answers, free_port, wait_until
from tests.support.redis_server import RedisServer
from tests.support.slack_standin import text_of

pytestmark = pytest.mark.live


def answered(slack):
    return WAITS in text_of(slack.command("llama-ft").reply())


def test_answers_come_while_redis_is_down_or_hangs(tmp_path, slack, kube, config, redis_server):
    stuck_job(kube)
    config["redis"] = {"url": redis_server.url, "cache_for": "5m"}
    redis_server.stop()

    with serving(tmp_path, slack, config) as bot:
        reply = slack.command("llama-ft").reply()
        assert WAITS in text_of(reply)
        assert "sent you the bundle" in text_of(slack.click(reply, "Download bundle").reply())

        for _ in ("first start", "restart"):
            redis_server.restart()
            redis_server.wipe()
            wait_until(lambda: answered(slack) and redis_server.client.keys("*:answer:*"))

        os.kill(redis_server.pid, signal.SIGSTOP)
        assert answered(slack)
        assert bot.is_ready()


def test_socket_mode_comes_back_after_any_disconnection(tmp_path, slack, kube, config):
    stuck_job(kube)
    slack.fail("apps.connections.open", "internal_error")

    with serving(tmp_path, slack, config) as bot:
        slack.disconnect(warn=True)
        assert answered(slack)

        outage = slack.hold("apps.connections.open")
        slack.fail("apps.connections.open", "internal_error")
        slack.disconnect()
        wait_until(lambda: not bot.is_ready(), "the bot to notice")
        assert requests.get(f"{bot.url}/healthz", timeout=30).ok
        outage.release()

        assert answered(slack)
        wait_until(bot.is_ready)


@pytest.mark.parametrize("transport", ["socket", "http"])
def test_sigterm_finishes_the_answers_that_were_accepted(tmp_path, slack, kube, config, transport):
    stuck_job(kube)
    config["slack"]["workers"] = 1

    with serving(tmp_path, slack, config, transport) as bot:
        slow = slack.hold("users.info")
        begun, queued = slack.command("llama-ft"), slack.command("llama-ft", "U2")
        assert slow.arrived.wait(60)

        bot.terminate()
        wait_until(lambda: not bot.is_ready() and not slack.sockets, "the bot to take no more")
        slow.release()

        assert bot.exit_status() == 0
        assert [WAITS in text_of(turn.replies[0]) for turn in (begun, queued)] == [True, True]


def test_one_cluster_down_is_named_and_the_other_still_answers(tmp_path, slack, kube, config):
    stuck_job(kube)
    config["redis"] = {"cache_for": "0s"}
    (tmp_path / "west").mkdir()

    with ControlPlane(tmp_path / "west") as west:
        stuck_job(west.api, "whisper-ft")
        config["clusters"].append({"name": "west", "kubeconfig": install_rights(west)})
        west.apiserver.stop()

        with serving(tmp_path, slack, config) as bot:
            assert answered(slack)
            for text in ("whisper-ft", "list"):
                assert "west" in text_of(slack.command(text).reply())
            assert 'whyqueued_cluster_current{cluster="west"} 0.0' in bot.metrics()

            west.apiserver.start()
            ask_until(slack, "whisper-ft", WAITS)

            west.apiserver.stop()
            assert WAITS in ask_until(slack, "whisper-ft", "may be out of date")
            assert "out of date" not in text_of(slack.command("llama-ft").reply())


def test_a_stuck_sweep_fails_liveness_until_it_moves_again(tmp_path, slack, kube, config):
    stuck_job(kube)
    rules = [{"after": "0s", "channel": "C1"}]
    config["alerts"] = {"interval": "0.3s", "send_timeout": "0.6s", "rules": rules}
    hold = slack.hold("chat.postMessage")

    with serving(tmp_path, slack, config) as bot:

        def sweep_age():
            return float(
                re.search(r"^whyqueued_last_sweep_age_seconds (.*)", bot.metrics(), re.M)[1]
            )

        wait_until(hold.arrived.is_set, "the sweep to post")
        wait_until(lambda: not answers(f"{bot.url}/healthz"), "liveness to fail")
        assert sweep_age() > 3

        hold.release()
        wait_until(lambda: answers(f"{bot.url}/healthz") and sweep_age() < 3, "the next sweep")


def test_start_up_warns_of_eviction_and_refuses_cluster_mode(tmp_path, slack, config):
    with (
        RedisServer(tmp_path, "--maxmemory-policy", "allkeys-lru") as redis,
        serving(tmp_path, slack, config | {"redis": {"url": redis.url}}) as bot,
    ):
        assert "allkeys-lru" in bot.log.read_text()

    (folder := tmp_path / "cluster").mkdir()
    with (
        RedisServer(
            folder, "--cluster-enabled", "yes", "--cluster-port", str(free_port())
        ) as redis,
        pytest.raises(RuntimeError, match="cluster mode"),
    ):
        BotProcess(tmp_path, slack, config | {"redis": {"url": redis.url}}).start()
