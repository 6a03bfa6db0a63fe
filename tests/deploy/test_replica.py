"""Runs what a kubelet would run for the chart, with every address changed to loopback."""

import pytest
import yaml

from tests.live.objects import pod
from tests.support.bot_process import BotProcess
from tests.support.chart import RELEASE, install_rights, render
from tests.support.control_plane import ControlPlane
from tests.support.processes import answers, wait_until
from tests.support.redis_server import RedisServer
from tests.support.slack_standin import SlackStandIn, text_of

pytestmark = pytest.mark.live

VALUES = {"config": {"access": {"mode": "channels", "channels": {"C1": ["team-a"]}}}}
STALE = "may be out of date"


def is_current(answer):
    return "Still unable to resolve" in answer and STALE not in answer


def test_a_replica_passes_its_probes_and_answers_through_an_outage(tmp_path, monkeypatch):
    manifests = render(VALUES)
    (container,) = manifests["Deployment", RELEASE]["spec"]["template"]["spec"]["containers"]
    probes = [container[f"{name}Probe"]["httpGet"]["path"] for name in ("liveness", "readiness")]
    config = yaml.safe_load(manifests["ConfigMap", RELEASE]["data"]["config.yaml"])
    monkeypatch.setenv("REDIS_PASSWORD", "chosen")

    with (
        ControlPlane(tmp_path, scheduler=False, controllers=False) as plane,
        RedisServer(tmp_path, "--requirepass", "chosen") as redis,
        SlackStandIn() as slack,
    ):
        slack.add_channel("C1")
        slack.add_user("U1")
        config["clusters"] = [{"kubeconfig": install_rights(plane)}]
        config["redis"]["url"] = redis.url
        del config["slack"]["host"], config["slack"]["port"]
        plane.api.create(pod("before"))

        def ask(name):
            return text_of(slack.command(name).reply())

        with BotProcess(tmp_path, slack, config) as bot:
            assert is_current(ask("before"))

            plane.apiserver.stop()
            wait_until(lambda: STALE in ask("before"), "a stale answer", interval=2)
            assert all(answers(bot.url + path) for path in probes)

            plane.apiserver.start()
            plane.api.create(pod("after"))
            wait_until(lambda: is_current(ask("after")), "a current answer", interval=2)
