"""Two real replicas sample a real API server into Redis, and the command line reads it back."""

import json
import time
from contextlib import ExitStack

import pytest

from tests.support.bot_process import BotProcess
from tests.support.builders import pod_spec
from tests.support.processes import wait_until
from tests.support.slack_standin import SlackStandIn, text_of
from whyqueued.cli.main import main

pytestmark = pytest.mark.live


def test_history_is_shared_by_replicas_and_the_command_line(
    kube, service_account_kubeconfig, redis_server, tmp_path, capsys
):
    kube.namespace("ml")
    kube.node("gpu-1", gpus=8)
    metadata = {"name": "train", "namespace": "ml", "labels": {"owner": "user-a"}}
    spec = pod_spec(gpus=6, nodeName="gpu-1")
    kube.run(kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
    config = {
        "clusters": [{"name": "main", "kubeconfig": str(service_account_kubeconfig)}],
        "access": {"mode": "open"},
        "redis": {"url": redis_server.url},
        "history": {"interval": "1s"},
    }

    def averages():
        assert main(["pools", "1h", "-o", "json", "--config", str(bots[0].config_path)]) == 0
        [pool] = json.loads(capsys.readouterr().out)
        return [each for each in pool["averages"] if each["sampled"] > 3]

    with SlackStandIn() as slack, ExitStack() as running:
        slack.add_user("U1")
        began = time.time()
        bots = [running.enter_context(BotProcess(tmp_path, slack, config)) for _ in range(2)]
        [average] = wait_until(averages, "some history", interval=1)
        elapsed = time.time() - began
        ranking = text_of(slack.command("users").reply())

    assert (average["total"], average["used"]) == (8, 6)
    assert average["sampled"] <= elapsed + 1
    assert "user-a" in ranking
