"""What people read in their channels, from the cluster's objects to Slack's history."""

import json
import time
from pathlib import Path

import pytest

from tests.alerts.workplace import (
    DAY,
    FULL_NODE,
    HOUR,
    MINUTE,
    ON_CALL,
    OWNER,
    TEAM,
    started,
    stuck,
)
from tests.support.builders import (
    NOW,
    job,
    manifest,
    node,
    pending,
    pod,
    pod_spec,
    running,
    succeeded,
)
from whyqueued.diagnosis.pipeline import diagnose
from whyqueued.errors import UserError
from whyqueued.kube.dump import read_dump
from whyqueued.model.records import Unread

pytestmark = pytest.mark.slow

CASES = sorted((Path(__file__).parents[1] / "cases").iterdir())
PAGED = {"on_call": {"channel": ON_CALL, "mention": "SGPU"}}


def crashed():
    job = stuck()[0]
    state = {"terminated": {"exitCode": 1, "reason": "Error"}}
    status = {"phase": "Failed", "containerStatuses": [{"name": "main", "state": state}]}
    job["status"]["conditions"] = [{"type": "Failed", "status": "True"}]
    return [job, pod("train-0", status, owner=job, nodeName="gpu-01")]


def finished():
    job = stuck()[0]
    job["status"] |= {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}
    return [job, succeeded("train-0", on="gpu-01", owner=job)]


def test_a_job_of_many_pods_is_posted_once_and_pings_nobody(work):
    work.serve(PAGED)
    work.east.holds(*FULL_NODE, *stuck(replicas=4))

    work.sweep(after=HOUR, times=3)

    (text,) = work.read()
    assert "train" in text
    assert "<@" not in str(work.post())
    assert work.read(ON_CALL) == work.read(OWNER) == work.slack.calls("chat.update") == []


ENDINGS = {
    "*`ml/train` has started*, after waiting 1 h 20 m.": started,
    "*`ml/train` was deleted*, after waiting up to 1 h 20 m.": list,
    "*`ml/train` has ended*, after waiting 1 h 20 m.": finished,
    "*`ml/train` stopped with an error*, after waiting 1 h 20 m. `/whyqueued ml/train` says why.": (
        crashed
    ),
}


@pytest.mark.parametrize(("expected", "objects"), ENDINGS.items())
def test_the_post_is_edited_to_say_how_the_wait_ended(work, expected, objects):
    work.serve()
    work.east.holds(*FULL_NODE, *stuck())
    work.sweep(after=20 * MINUTE)

    work.east.holds(node("gpu-01"), *objects())
    work.sweep(after=10)
    work.sweep(times=2)

    assert work.read() == [expected]


def test_a_job_that_was_resubmitted_under_its_name_did_not_start(work):
    work.serve()
    work.east.holds(*FULL_NODE, *stuck())
    work.sweep()
    job, pod = started()
    job["metadata"]["uid"] = pod["metadata"]["ownerReferences"][0]["uid"] = "another"

    work.east.holds(node("gpu-01"), job, pod)
    work.sweep(times=2)

    assert "was deleted" in work.post()["text"]


def test_a_pod_that_a_job_adopts_was_not_deleted(work):
    work.serve()
    work.east.holds(*FULL_NODE, pending("train-0", gpus=2))
    work.sweep()

    work.east.holds(node("gpu-01"), *started())
    work.sweep(times=2)

    assert "`ml/train-0` has started" in work.post()["text"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_recorded_cluster_gets_one_post_if_its_job_waits_and_no_edit(work, case):
    expected = json.loads((case / "expect.json").read_text())
    snapshot = read_dump(str(case / "cluster.json"))
    work.serve({"rules": [{"channel": ON_CALL}]})
    work.east.shows(snapshot)

    work.sweep(after=snapshot.now + HOUR - time.time())
    work.sweep()

    assert len(work.read(ON_CALL)) == (expected["stage"] not in ("exited", "not_waiting"))
    assert work.slack.calls("chat.update") == []


def test_a_new_cause_is_edited_in_and_the_ping_goes_when_waiting_will_do(work):
    work.serve()
    work.east.holds(node("gpu-01", gpus=1), *stuck())
    work.sweep()
    assert f"<@{OWNER}> this needs you" in work.read()[0]

    work.east.holds(*FULL_NODE, *stuck())
    work.sweep()

    (text,) = work.read()
    assert work.ask()["text"] in text.replace("*", "")
    assert "<@" not in text


def test_jobs_behind_one_fault_share_a_post_that_says_what_mending_it_starts(work):
    work.slack.user_groups.add("SGPU")
    work.serve(PAGED)
    jobs = [each for n in range(11) for each in stuck(f"job-{n:02}", gpus=1)]
    work.east.holds(node("gpu-03", gpus=7, cordoned=True), *jobs)

    work.sweep()

    (text,) = work.read(ON_CALL)
    assert text.startswith("<!subteam^SGPU> this needs you")
    assert "11 jobs wait on node `gpu-03`; mending it starts 7." in text
    assert len(work.read()) == 1

    work.east.holds(node("gpu-03", gpus=7, cordoned=True), *jobs[4:])
    work.sweep(times=2)
    (text,) = work.read(ON_CALL)
    assert "9 jobs wait" in text
    assert "2 deleted" in text


def test_a_first_deployment_onto_a_thousand_stuck_jobs_posts_one_digest(work):
    work.serve({"rules": [{"channel": TEAM, "owner": True}]})
    owners = ["user-a", "user-b", *(f"user-{n}" for n in range(8))]
    jobs = [stuck(f"job-{n}", owner=owners[n % 10], gpus=9 if n < 100 else 1) for n in range(1000)]
    work.east.holds(*FULL_NODE, *(each for job in jobs for each in job))

    work.sweep(times=2)

    (text,) = work.read()
    assert "1,000 jobs are waiting, for 11 reasons" in text
    assert "900 jobs wait" in text
    assert "And 50 more jobs" in text
    assert len(work.slack.calls("chat.postMessage")) == 1


def test_after_redis_is_wiped_there_is_one_digest_and_it_is_kept_current(work):
    work.serve({"rules": [{"channel": TEAM, "owner": True}]})
    jobs = [stuck("huge", gpus=9), stuck("train"), stuck("lost", nodeSelector={"zone": "x"})]
    for count in (0, 1, 2, 3):
        work.east.holds(*FULL_NODE, *(each for job in jobs[:count] for each in job))
        work.sweep()
    assert (len(work.read()), len(work.read(OWNER))) == (3, 3)

    work.redis.flushall()
    work.sweep(times=3)

    assert (len(work.read()), len(work.read(OWNER))) == (4, 3)
    assert "3 jobs are waiting" in work.read()[-1]
    work.east.holds(*FULL_NODE)
    work.sweep(times=2)
    assert work.read()[-1].count("was deleted") == 3


DOUBTS = {
    "stale": ({"stale_since": NOW}, started),
    "pods forbidden": ({"unread": (Unread("Pod", "forbidden (403)"),)}, lambda: started()[:1]),
    "jobs forbidden": ({"unread": (Unread("Job", "forbidden (403)"),)}, lambda: started()[1:]),
}


@pytest.mark.parametrize(("doubt", "objects"), DOUBTS.values(), ids=DOUBTS)
def test_no_ending_is_announced_from_stale_or_partial_data(work, doubt, objects):
    work.serve()
    work.east.holds(*FULL_NODE, *stuck())
    work.sweep()
    before = work.read()

    work.east.holds(node("gpu-01"), *objects(), **doubt)
    work.sweep(times=3)
    assert work.read() == before

    work.east.holds(node("gpu-01"), *started())
    work.sweep(times=2)
    assert "has started" in work.post()["text"]


def test_a_job_is_not_started_while_one_of_its_pods_waits(work):
    work.serve()
    job, _, second = stuck(replicas=2, gpus=8)
    work.east.holds(*FULL_NODE, *stuck(replicas=2, gpus=8))
    work.sweep()

    work.east.holds(node("gpu-01"), job, running("train-0", on="gpu-01", owner=job, gpus=8), second)
    work.sweep(times=3)

    assert "has started" not in work.post()["text"]


def test_a_cluster_that_is_down_holds_up_no_news_of_another(work):
    work.serve()
    work.east.holds(*FULL_NODE, *stuck(), *stuck("huge", gpus=9))
    work.west.holds(*FULL_NODE, *stuck("far"))
    work.sweep()

    work.west.down = True
    work.east.holds(node("gpu-01"), *started(), *stuck("huge", gpus=9))
    work.sweep(times=2)
    assert "2 jobs are waiting" in work.read()[0]
    assert "1 started" in work.read()[0]

    work.east.down = True
    work.sweep(times=2)
    assert len(work.slack.calls("chat.update")) == 1


def test_a_stopped_notebook_is_not_a_wait(work):
    work.serve()
    stopped = {"kubeflow-resource-stopped": "true"}
    spec = {"template": {"spec": pod_spec()}}
    notebook = manifest("kubeflow.org/v1", "Notebook", "lab", annotations=stopped, spec=spec)
    work.east.holds(*FULL_NODE, notebook, job("held", suspend=True))

    work.sweep()

    (text,) = work.read()
    assert "held" in text
    assert "`lab`" not in text
    assert "ml/lab" not in text


def test_a_diagnosis_that_fails_ends_no_wait_and_holds_up_no_other(work, monkeypatch):
    def faulty(case, *rest):
        return 1 / 0 if case.workload.top.name == "odd" else diagnose(case, *rest)

    work.serve()
    work.east.holds(*FULL_NODE, *stuck("odd", gpus=9))
    work.sweep()
    (before,) = work.read()

    monkeypatch.setattr("whyqueued.services.diagnoser.diagnose", faulty)
    work.east.holds(*FULL_NODE, *stuck("odd", gpus=9), *stuck())
    work.sweep(times=2)

    odd, other = work.read()
    assert odd == before
    assert "ml/train" in other


def test_a_channel_is_shown_nothing_of_another_team(work):
    work.serve({"rules": [{"channel": TEAM, "owner": True}]})
    theirs = {"namespace": "vision", "labels": {"owner": "marker-owner"}}
    work.sweep()
    work.east.holds(
        node("gpu-01"),
        running("marker-holder", on="gpu-01", gpus=8, **theirs),
        *stuck("marker-job", namespace="vision", owner="user-a"),
        *stuck(),
    )

    work.sweep()

    assert len(work.read()) == len(work.read(OWNER)) == 1
    sent = str(work.slack.calls("chat.postMessage"))
    assert "marker" not in sent
    assert "vision" not in sent


def test_a_channel_shared_with_outsiders_gets_no_post(work):
    work.slack.add_channel(TEAM, external=True)
    work.serve()
    work.east.holds(*FULL_NODE, *stuck())

    work.sweep()

    assert work.slack.calls("chat.postMessage") == []


def test_text_from_the_cluster_pings_nobody(work):
    work.serve()
    work.east.holds(*FULL_NODE, *stuck(nodeSelector={"zone": "`<!channel>`"}, owner="nobody"))

    work.sweep()

    assert "&lt;!channel&gt;" in work.read()[0]
    assert "<!channel" not in str(work.post())


def test_an_order_is_announced_once_when_it_is_about_to_expire(work):
    order = {"id": "order-7", "quantity": 64, "expires": "2026-01-25"}
    work.serve(pools=[{"name": "h100", "orders": [order]}])
    work.sweep()
    assert work.read() == []

    work.sweep(after=4 * DAY, times=2)

    (text,) = work.read()
    assert "*Order `order-7` expires in 6 d 11 h* (<!date^1769385540^" in text
    assert "falls by up to 64 GPUs" in text


def override(folder, text):
    (folder / "alerts").mkdir()
    (folder / "alerts" / "posts.j2").write_text(text)
    return str(folder)


def test_an_operator_may_reword_one_line_and_keep_the_rest(work, tmp_path):
    footer = "{% macro footer(answer) %}Ask in gpu-help about {{ answer.cause }}.{% endmacro %}"
    work.serve(templates=override(tmp_path, footer))
    work.east.holds(*FULL_NODE, *stuck())

    work.sweep()
    assert "Ask in gpu-help about capacity_full." in work.read()[0]
    work.east.holds(node("gpu-01"), *started())
    work.sweep(times=2)
    assert "has started" in work.read()[0]


def test_an_override_that_does_not_parse_is_refused_at_start(work, tmp_path):
    with pytest.raises(UserError, match=r"alerts/posts\.j2 has a mistake on line 2"):
        work.serve(templates=override(tmp_path, "\n{% macro footer(answer %}"))


def test_an_override_that_fails_is_named_in_the_log(work, tmp_path, caplog):
    work.serve(templates=override(tmp_path, "{% macro footer(a) %}{{ a.typo }}{% endmacro %}"))
    work.east.holds(*FULL_NODE, *stuck())

    work.sweep()

    assert "alerts/posts.j2, macro footer" in caplog.text
    assert "typo" in caplog.text
