"""Exports a workload's support bundle for one audience."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from whyqueued.access.audience import Audience
from whyqueued.access.filter import restrict
from whyqueued.bundle.events import history
from whyqueued.bundle.format import encode
from whyqueued.bundle.memory import MemoryBudget
from whyqueued.bundle.replay import differences
from whyqueued.bundle.slice import slice_of
from whyqueued.bundle.write import pack, readable
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.model.records import Event
from whyqueued.render.answer import word
from whyqueued.render.markdown import markdown
from whyqueued.render.templates import document, wording
from whyqueued.services.explain import Explainer

_PAGES = ("README.md", "timeline.md", "checked.md")
_FOR_THE_MANIFEST = 1000
# An export holds a second copy of the cluster, so several at once would exhaust the memory.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Export:
    filename: str
    data: bytes
    summary: str
    """The answer and its seven parts, as Markdown."""
    answer: Answer
    differences: tuple[str, ...]
    """In what a replay of the bundle departs from `answer`."""


def export(
    explainer: Explainer, query: Query, audience: Audience, kept: Sequence[Event] = ()
) -> Export:
    """`kept` are earlier events of the workload, which may have expired in the cluster."""
    case = explainer.locate(query, audience)
    snapshot, templates = case.snapshot, explainer.config.templates
    report = explainer.report(case, audience, nodes=True)
    answer = word(report, wording(templates))
    insights = explainer.insights_for(snapshot, audience)
    with _ONE_AT_A_TIME:
        stored = encode(slice_of(case, audience, insights, report.value))
        budget = MemoryBudget()
        try:
            budget.charge_text(len(stored) + _FOR_THE_MANIFEST)
            differing = differences(report.value, stored, budget)
        except UserError as error:
            raise UserError(f"The bundle cannot be made: {error}") from None
    events = restrict(history(case, kept), audience, snapshot, case.workload.ref).value
    pseudonymised = not audience.sees_all(snapshot.cluster)
    summary = markdown(answer, templates)
    values = {
        "answer": answer,
        "events": events,
        "pseudonymised": pseudonymised,
        "differences": differing,
    }
    documents = {
        "summary.md": summary.encode(),
        **{name: document(f"bundle/{name}.j2", templates, **values).encode() for name in _PAGES},
        "report.json": readable(answer),
        "events.json": readable(events),
    }
    data = pack(
        documents, stored, pseudonymised=pseudonymised, differences=differing, memory=budget.spent
    )
    name = re.sub(
        r"[^\w.-]", "_", f"{case.workload.namespace}-{case.workload.top.name}", flags=re.ASCII
    )
    return Export(f"whyqueued-{name[:120]}.zip", data, summary, answer, differing)
