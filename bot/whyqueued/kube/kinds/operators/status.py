"""How operators say where their work stands."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import Any

from whyqueued.kube import wire
from whyqueued.kube.wire import Wire, WireCondition
from whyqueued.model.controllers import Progress
from whyqueued.model.records import Condition

_REFUSAL = re.compile(
    r'(?:(?:pods?|persistentvolumeclaims?)(?: "[^"]*")? is (?:forbidden|invalid)'
    r'|admission webhook "[^"]*" denied|failed calling webhook)'
    r".*?(?=\. Received status|$)",
    re.IGNORECASE | re.MULTILINE,
)


class Status(Wire):
    conditions: tuple[WireCondition, ...] = ()
    start_time: datetime | None = None


def state_of(
    status: Status | None,
    *,
    succeeded: Collection[str] = (),
    failed: Collection[str] = (),
) -> dict[str, Any]:
    """A Controller's fields, from an operator whose latest true condition is its state."""
    if status is None or not (status.conditions or status.start_time):
        return {"progress": Progress.UNSEEN}
    true = [each for each in status.conditions if each.status == "True"]
    final = [each for each in true if each.type in (*succeeded, *failed)]
    latest = (final or true or [WireCondition()])[-1]
    return {
        "conditions": wire.conditions(status.conditions),
        "progress": progress_of(latest.type or "seen", succeeded=succeeded, failed=failed),
        "status": latest.type,
        "message": latest.message,
        "started": wire.epoch(status.start_time),
    }


def progress_of(word: str, *, succeeded: Collection[str], failed: Collection[str]) -> Progress:
    if word in succeeded:
        return Progress.SUCCEEDED
    if word in failed:
        return Progress.FAILED
    return Progress.ACTIVE if word else Progress.UNSEEN


def refusal_in(text: str) -> tuple[Condition, ...]:
    """The API server's refusal of a pod, cut out of text that may also quote a command line."""
    found = _REFUSAL.search(text)
    return (Condition("ReplicaFailure", "True", "FailedCreate", found[0]),) if found else ()
