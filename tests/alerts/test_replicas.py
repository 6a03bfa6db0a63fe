"""Two server processes, a real Redis and a real control plane, through faults in each part."""

import pytest

from tests.alerts.workplace import ACCESS, COLLEAGUE, OWNER, TEAM, populate
from tests.support.bot_process import BotProcess
from tests.support.builders import pod_spec
from tests.support.processes import wait_until
from tests.support.slack_standin import text_of
from tests.tickets.servers.base import HANG, SECRET, SECRET_VARIABLE
from tests.tickets.servers.jira import JiraCloudServer
from whyqueued.services.alerts.store import Store

pytestmark = pytest.mark.live

POST, EDIT = "chat.postMessage", "chat.update"
ALERTS = {
    "rules": [{"channel": TEAM, "after": "0s"}],
    "interval": "0.5s",
    "send_timeout": "5s",
}


@pytest.fixture
def jira(monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, SECRET)
    with JiraCloudServer() as server:
        yield server


@pytest.fixture
def replicas(tmp_path, slack, redis_server, service_account_kubeconfig, jira):
    """Not started yet."""
    populate(slack)
    config = {
        "clusters": [{"name": "east", "kubeconfig": str(service_account_kubeconfig)}],
        "redis": {"url": redis_server.url},
        "access": ACCESS,
        "alerts": ALERTS,
        "tickets": jira.section() | {"retry_after": "1s", "timeout": "2m"},
    }
    pair = [BotProcess(tmp_path, slack, config, "http") for _ in range(2)]
    yield pair
    for each in pair:
        each.stop()


def submit(kube, name, gpus, replicas=1):
    template = {"spec": pod_spec(gpus, restartPolicy="Never")}
    spec = {"parallelism": replicas, "completions": replicas, "template": template}
    metadata = {"name": name, "namespace": "ml", "labels": {"owner": "user-a"}}
    kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})

    def pods():
        made = kube.list("v1", "Pod", "ml", labelSelector=f"job-name={name}")
        return len(made) == replicas and made

    return wait_until(pods, f"the pods of {name}")


def fill_a_node(kube):
    kube.node("gpu-01")
    (holder,) = submit(kube, "holder", 8)
    kube.run(holder)


def test_a_stuck_job_is_posted_once_and_edited_when_it_starts(
    kube, slack, redis_server, jira, replicas
):
    first, second = replicas
    fill_a_node(kube)
    first.start()

    # The first attempt is throttled. The second lands, and its sender dies before hearing so.
    slack.throttle(POST, retry_after=2)
    landed = slack.hold(POST, after=True)
    pods = submit(kube, "train", 4, replicas=2)
    wait_until(landed.arrived.is_set, "the post")
    first.stop()
    landed.release()
    slack.drop("conversations.history")
    second.start()
    first.start()
    (post,) = slack.messages(TEAM)

    slack.attach(second.events_url)
    promise = slack.click(post, "Notify me when it starts", COLLEAGUE).reply()
    assert "I will send you" in text_of(promise)

    # Jira takes a ticket, and its sender dies before hearing so.
    jira.fail_next(HANG)
    slack.attach(first.events_url)
    slack.click(post, "Ticket", OWNER)
    wait_until(lambda: jira.tickets, "the ticket")
    first.stop()

    redis_server.stop()
    first.start()
    slack.throttle(EDIT, retry_after=2)
    slack.drop(EDIT)
    slack.drop(POST)
    kube.node("gpu-02")
    for pod in pods:
        kube.run(pod)
    redis_server.start()

    wait_until(lambda: "has started" in post["text"], "the edit")
    wait_until(lambda: slack.dms(COLLEAGUE) and slack.dms(OWNER), "the notice and the link")
    # A repeat would come within `send_timeout`, so let both replicas go on for longer than that.
    outlast(redis_server, 8)

    assert [text_of(each)[:40] for each in slack.messages(TEAM)] == [
        "*`ml/train` has started*, after waiting "
    ]
    assert ["has started" in each["text"] for each in slack.dms(COLLEAGUE)] == [True]
    assert "/browse/" in slack.dms(OWNER)[0]["text"]
    assert [len(ticket.files) for ticket in jira.tickets] == [1]
    assert [call["channel"] for call in slack.calls(POST)].count(TEAM) == 2
    assert len(slack.calls(EDIT)) >= 3


def test_after_redis_is_wiped_two_replicas_post_one_digest(kube, slack, redis_server, replicas):
    fill_a_node(kube)
    submit(kube, "train", 4)
    submit(kube, "huge", 16)
    for each in replicas:
        each.start()
    wait_until(lambda: slack.messages(TEAM), "the first digest")
    outlast(redis_server, 2)

    redis_server.wipe()
    wait_until(lambda: len(slack.messages(TEAM)) > 1, "the second digest")
    outlast(redis_server, 3)

    assert ["2 jobs are waiting" in text_of(each) for each in slack.messages(TEAM)] == [True] * 2


def outlast(redis_server, seconds):
    """Waits until sweeps have gone on for this long."""

    def last_sweep():
        return Store(redis_server.client).load().clusters["east"]

    began = last_sweep()
    wait_until(lambda: last_sweep() > began + seconds, "more sweeps")
