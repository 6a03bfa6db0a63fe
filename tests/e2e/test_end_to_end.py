import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.e2e.scene import MARKER, WAITS, ask_until, serving, stuck_job
from tests.support.processes import wait_until
from tests.support.slack_standin import text_of

pytestmark = pytest.mark.live


@pytest.mark.parametrize("transport", ["socket", "http"])
def test_a_stuck_job_is_explained_until_room_is_freed(
    tmp_path, slack, kube, config, redis_server, transport
):
    stuck = stuck_job(kube)
    config["redis"] = {"url": redis_server.url, "cache_for": "5m"}
    askers = [f"U{number}" for number in range(100, 150)]
    for user in askers:
        slack.add_user(user)

    with serving(tmp_path, slack, config, transport) as bot:
        reply = slack.command("llama-ft").reply()
        said = text_of(reply)
        assert WAITS in said.splitlines()[0]
        assert "Insufficient nvidia.com/gpu" in said
        assert "eu-west" in said
        assert "Could not read" not in said
        assert re.findall(r"^\*(\d)\. ", said, re.MULTILINE) == list("1234567")
        (cached,) = redis_server.client.mget(redis_server.client.keys("*:answer:*"))
        assert MARKER not in said + cached.decode()

        # The stand-in fails the test if any of these is acknowledged after 3 s.
        with ThreadPoolExecutor(len(askers)) as people:
            turns = list(people.map(lambda user: slack.command("llama-ft", user), askers))
        assert all(WAITS in text_of(turn.reply()) for turn in turns)

        slack.click(reply, "Download bundle").reply()
        assert replayed(tmp_path, slack)["cause"] == json.loads(cached)["cause"]
        counted = 'whyqueued_waiting_workloads{cause="capacity_full",cluster="east"} 1.0'
        wait_until(lambda: counted in bot.metrics(), "the count of waiting work")

        kube.delete(stuck.holder)
        kube.run(stuck.pod)
        ask_until(slack, "list", "Nothing that you can see here is waiting")
        wait_until(
            lambda: "is running" in text_of(slack.click(reply, "Refresh").reply()), interval=1
        )
        assert "is running" in text_of(slack.command("llama-ft").reply())

        assert 'whyqueued_requests_total{outcome="answered",request="explain"}' in bot.metrics()
        assert [line["message"] for line in bot.lines() if "level" in line] == ["serving"]
        assert {line["user"] for line in bot.lines() if "audit" in line} == {"U1", *askers}
        assert MARKER not in bot.log.read_text()


def replayed(folder, slack):
    (bundle,) = (file for file in slack.files.values() if file.name.endswith(".zip"))
    (folder / bundle.name).write_bytes(bundle.data)
    command = ["explain", "--from", folder / bundle.name, "-o", "json"]
    return json.loads(subprocess.check_output([sys.executable, "-m", "whyqueued", *command]))


def test_http_takes_only_what_slack_signed_and_policy_follows_the_file(
    tmp_path, slack, kube, config
):
    stuck_job(kube)
    config["redis"] = {"cache_for": "0s"}
    body = "command=/whyqueued&text=list&team_id=T1&user_id=U1&channel_id=C1"

    with serving(tmp_path, slack, config, "http") as bot:
        for sent, headers in [
            (body, {}),
            (body.replace("U1", "U2"), slack.signed(body)),
            (body, slack.signed(body, at=time.time() - 3600)),
            (body, slack.signed(body) | {"x-slack-request-timestamp": "soon"}),
            ("{", slack.signed(body) | {"content-type": "application/json"}),
            (b"\xff", slack.signed(body)),
        ]:
            refusal = requests.post(bot.events_url, sent, headers=headers, timeout=30)
            assert refusal.status_code in (400, 401), sent
        assert slack.calls("users.info") == []
        assert "will not survive a restart" in bot.log.read_text()

        pool = {"name": "research", "selector": {"kubernetes.io/hostname": "gpu-1"}}
        bot.configure(config | {"pools": [pool | {"orders": [{"id": "ORD-7", "quantity": 8}]}]})
        ask_until(slack, "llama-ft", "ORD-7")
