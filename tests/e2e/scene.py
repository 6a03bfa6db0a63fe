"""A full node and a Job that waits for it, on a real control plane."""

from contextlib import contextmanager
from typing import NamedTuple

from tests.support.bot_process import BotProcess
from tests.support.builders import pod_spec
from tests.support.processes import wait_until
from tests.support.slack_limits import text_of

MARKER = "zebra"
WAITS = "Waiting should work"


class Stuck(NamedTuple):
    holder: dict
    pod: dict


def stuck_job(kube, name="llama-ft"):
    kube.node("gpu-1", gpus=8)
    meta = {"name": f"{MARKER}-holder", "namespace": MARKER}
    holder = kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": pod_spec(8)})
    kube.run(holder)
    kube.create(
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name, "namespace": "nlp", "labels": {"owner": "user-a"}},
            "spec": {"template": {"spec": pod_spec(4, restartPolicy="Never")}},
        }
    )
    refused = wait_until(
        lambda: [pod for pod in kube.list("v1", "Pod", "nlp") if pod["status"].get("conditions")],
        "the scheduler to refuse the pod",
    )
    return Stuck(holder, refused[0])


@contextmanager
def serving(folder, slack, config, transport="socket"):
    with BotProcess(folder, slack, config, transport) as bot:
        slack.attach(bot.events_url if transport == "http" else None)
        yield bot


def ask_until(slack, text, wanted, **who):
    """A watch, a cache or a remembered review may be a moment behind."""
    heard = []

    def ask():
        heard.append(text_of(slack.command(text, **who).reply()))
        return wanted in heard[-1]

    try:
        wait_until(ask, repr(wanted), interval=0.3)
    except TimeoutError as error:
        error.add_note(heard[-1])
        raise
    return heard[-1]
