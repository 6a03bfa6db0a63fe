"""Past jobs, and a full node whose holder they resemble."""

from tests.support.builders import NAMESPACE, NOW, job, node, running
from whyqueued.model.history import JobRecord

HOUR = 3600


def past(count=40, *, runs=2 * HOUR, waits=0, every=3 * HOUR, name="holder", **more):
    """They end before the holder starts, and none is sent within a day of now."""
    first = NOW - 48 * HOUR - count * every
    return [
        JobRecord(
            name=f"{name}-{index}",
            submitted=(submitted := first + index * every),
            started=submitted + waits,
            ended=submitted + waits + runs,
            **{"gpus": 8, "namespace": NAMESPACE} | more,
        )
        for index in range(count)
    ]


def full_node(ran=HOUR, namespace=NAMESPACE, limit=None):
    holder = job("holder", gpus=8, age=ran, namespace=namespace)
    holder["spec"] |= {"activeDeadlineSeconds": limit} if limit else {}
    pod = running("holder-0", on="gpu-1", gpus=8, owner=holder, age=ran, namespace=namespace)
    return [node("gpu-1"), holder, pod]
