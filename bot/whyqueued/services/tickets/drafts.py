"""Words a ticket and builds its bundle."""

import re
import secrets

from redis import Redis

from whyqueued.adapters.tickets.base import Draft
from whyqueued.model.answer import Answer
from whyqueued.render.macros import Macros
from whyqueued.services.alerts import warnings
from whyqueued.services.alerts.records import Workload
from whyqueued.services.bundles import export
from whyqueued.services.explain import Explainer


class Drafter:
    def __init__(self, explainer: Explainer, redis: Redis) -> None:
        self._explainer, self._redis = explainer, redis
        self._say = Macros("tickets/ticket.j2", explainer.config.templates)

    def draft(self, answer: Answer, requester: str, note: str, now: float) -> Draft:
        """Holds the workload's own namespace only, however much the requester may see."""
        workload, kept = Workload.of(answer), warnings.kept(self._redis, answer)
        bundle = export(self._explainer, workload.query, workload.own_team, kept)
        return Draft(
            key=f"whyqueued-{secrets.token_hex(8)}",
            created=now,
            title=" ".join(self._say("title", bundle.answer).split()),
            body=self._say("body", bundle.answer, bundle.summary, requester, _fenced(note)),
            filename=bundle.filename,
            bundle=bundle.data,
        )


def _fenced(note: str) -> str:
    """A fence longer than any run of backticks inside keeps mentions and markup inert."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", note))])
    return f"{fence}\n{note}\n{fence}" if note else ""
