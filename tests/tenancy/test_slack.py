"""One tenant uses all that the bot offers, beside another whose every word is a marker."""

import json
import logging
import time

import pytest

from tests.alerts.workplace import COLLEAGUE, HOUR, ON_CALL, OWNER, TEAM, Workplace, stuck
from tests.operators.manifests import pytorch_job, training_pod, workflow
from tests.support.builders import event, job, node, pod, running, stuck_job
from tests.support.slack_limits import text_of, walk
from tests.support.slack_standin import SlackStandIn
from tests.tenancy.markers import MARK, leaks, planted, unzipped
from tests.tickets.servers.base import SECRET, SECRET_VARIABLE
from tests.tickets.servers.webhook import WebhookServer

pytestmark = pytest.mark.slow

THEIRS = "rival"
OWN_WORK = ("train", "port", "apart", "pipe", "half")
COMMANDS = (
    *OWN_WORK,
    *("", "list", "help", "bundle train", "check 1x8", "queue", "holder", "mark-holder"),
    *("pools", "pools map", "pools trend 7d", "tasks", "users", "disk", "disk evicted", "faults"),
)


def neighbours():
    """Each of the tenant's jobs waits on the other tenant in a way of its own."""
    nodes = [node(f"gpu-{n}") for n in range(3)] + [node("gpu-3", cordoned=True)]
    term = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {},
        "namespaceSelector": {},
    }
    repels = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    port = {"container": {"ports": [{"containerPort": 80, "hostPort": 80}]}}
    on_first = {"nodeSelector": {"kubernetes.io/hostname": "gpu-0"}, "gpus": 0}
    holding = job("holder", namespace=THEIRS, gpus=8)
    holder = running("holder-0", on="gpu-0", namespace=THEIRS, owner=holding, gpus=8, **port)
    evicted = {"phase": "Failed", "reason": "Evicted", "message": "low on ephemeral-storage"}
    lock = {"mutex": "ml/Mutex/m", "holder": f"{MARK}-{THEIRS}/{MARK}-flow"}
    locked = {"phase": "Pending", "message": "Waiting for ml/Mutex/m lock."}
    halves = [pytorch_job("half", workers=1), pytorch_job("twin", workers=1, namespace=THEIRS)]
    train = stuck(gpus=8)
    return [
        *nodes,
        holding,
        holder,
        *stuck_job("behind", namespace=THEIRS, gpus=8),
        pod("greedy", evicted, namespace=THEIRS, nodeName="gpu-0"),
        *train,
        *stuck("port", **on_first, **port),
        *stuck("apart", **on_first, affinity=repels),
        workflow("pipe", locked | {"synchronization": {"mutex": {"waiting": [lock]}}}),
        *halves,
        *(training_pod(top, "master", on=f"gpu-{n}") for n, top in enumerate(halves, 1)),
        *(training_pod(top, "worker") for top in halves),
        event(holder, "Unhealthy", "Probe failed"),
        event(train[1], "Preempted", f"Preempted by {MARK}-{THEIRS}/{MARK}-gone on node gpu-0"),
        event(train[1], "FailedAttachVolume", "Volume is already used by pod(s) holder-0"),
        event(nodes[0], "EvictionThresholdMet", f"Evicting holder-0_{MARK}-{THEIRS}"),
        event(nodes[3], "XidError", "GPU 3 failed under holder-0"),
    ]


@pytest.fixture
def work(monkeypatch):
    # The webhook's receiver checks timestamps against the true time.
    monkeypatch.setattr("tests.support.builders.NOW", time.time())
    monkeypatch.setenv(SECRET_VARIABLE, SECRET)
    with SlackStandIn() as slack, WebhookServer() as outbox:
        slack.rate_limits = False
        work = Workplace(slack, monkeypatch)
        work.outbox = outbox
        work.east.holds(*planted(neighbours(), lambda o: o["metadata"].get("namespace") == THEIRS))
        rules = {"rules": [{"namespaces": ["ml"], "channel": TEAM, "owner": True}]}
        work.serve(rules, tickets=outbox.section(), slack={"requests_per_minute": 10_000})
        yield work


def settled(work, turn):
    assert work.bot.router.drain(60)
    return turn.replies


def click_everything(work, surface):
    labels = [part["text"]["text"] for part in walk(surface) if part.get("type") == "button"]
    for label in dict.fromkeys(labels):
        settled(work, work.slack.click(dict(surface), label, OWNER))


def all_that_left(work):
    slack = work.slack
    methods = ("response_url", "chat.postMessage", "chat.postEphemeral", "chat.update")
    calls = [slack.calls(each) for each in (*methods, "views.update", "views.publish")]
    files = [each.data for each in slack.files.values()]
    files += [data for ticket in work.outbox.tickets for _, data in ticket.files]
    tickets = [(each.title, each.body) for each in work.outbox.tickets]
    return [json.dumps([calls, tickets]), *(unzipped(f) if f[:2] == b"PK" else f for f in files)]


def test_no_marker_reaches_a_message_a_file_a_ticket_the_cache_or_the_log(work, caplog):
    caplog.set_level(logging.DEBUG, logger="whyqueued")
    work.sweep(loop="history")
    work.sweep(after=0, times=2)
    posts = work.slack.messages(TEAM) + work.slack.dms(OWNER)

    for text in COMMANDS:
        posts += settled(work, work.slack.command(text, OWNER, TEAM))
    settled(work, work.slack.event({"type": "app_home_opened", "user": OWNER, "tab": "home"}))
    for each in posts:
        click_everything(work, each)

    cached = [work.redis.get(name) for name in work.redis.scan_iter("*answer*")]
    assert work.outbox.tickets
    assert cached
    assert [each.getMessage() for each in caplog.records if each.exc_info] == []
    assert leaks(*all_that_left(work), *cached, caplog.text, str(work.bot.audit_lines())) == []


def test_what_the_on_call_was_shown_is_not_served_shared_or_filed(work):
    privileged = work.ask("ml/train", COLLEAGUE, ON_CALL)
    assert MARK in text_of(privileged)

    reply = work.ask("ml/train", OWNER, TEAM)
    settled(work, work.slack.click(privileged | {"channel": TEAM}, "Share to channel", COLLEAGUE))
    settled(work, work.slack.click(dict(privileged), "Ticket", COLLEAGUE))

    (ticket,) = work.outbox.tickets
    shared = json.dumps([reply, work.post()])
    assert leaks(shared, ticket.title, ticket.body, unzipped(ticket.files[0][1])) == []


def test_kept_warnings_are_filtered_after_the_events_and_the_other_tenant_have_gone(work):
    work.sweep(after=0, times=2)
    work.east.holds(node("gpu-0"), running(on="gpu-0", gpus=8), *stuck(gpus=8))
    work.sweep(after=HOUR)

    settled(work, work.slack.command("bundle train", OWNER, TEAM))

    (bundle,) = (unzipped(f.data) for f in work.slack.files.values() if f.name.endswith(".zip"))
    assert b"FailedAttachVolume" in bundle
    assert leaks(bundle) == []
