"""Commands and links that take the reader from an answer to the workload itself."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from whyqueued.config.links import LinkConfig
from whyqueued.model.answer import Answer
from whyqueued.model.records import Ref
from whyqueued.model.report import Report
from whyqueued.render.phrases import shell

_UNAMBIGUOUS_GROUPS = ("", "apps", "batch")
_DEFAULT_RANGE = 3600


def inspection(report: Report) -> Iterator[str]:
    if report.draft or report.gone:
        return
    ref, pod = report.workload.ref, report.pod
    where = ("-n", ref.namespace)
    yield shell(("kubectl", "describe", _resource(ref), *where))
    if pod and ref.kind != "Pod":
        yield shell(("kubectl", "describe", f"pod/{pod.name}", *where))
    if pod and pod.has_node:
        which = ("-c", pod.container) if pod.container else ("--all-containers",)
        yield shell(("kubectl", "logs", pod.name, *where, *which, *["--previous"] * pod.restarted))


def fix_command(ref: Ref, number: int) -> str:
    """`number` counts all of an answer's fixes, from 1."""
    return shell(("whyqueued", "fix", _resource(ref), "-n", ref.namespace, "--number", str(number)))


def explain_commands(answer: Answer) -> tuple[str, str]:
    """Asks about the same workload again: in Slack, and in a terminal."""
    work = answer.workload
    named = (_resource(work.ref), "-n", work.namespace)
    cluster = ("--cluster", work.cluster) if work.cluster else ()
    return " ".join(("/whyqueued", *named, *cluster)), shell(("whyqueued", "explain", *named))


def links(answer: Answer, configured: Sequence[LinkConfig]) -> Iterator[tuple[str, str]]:
    """Each label and URL. A link that needs a pod is left out while there is none."""
    work = answer.workload
    values = {
        "cluster": work.cluster,
        "namespace": work.namespace,
        "kind": work.kind,
        "name": work.name,
        "uid": work.uid,
        "from_ms": int((work.created or answer.as_of - _DEFAULT_RANGE) * 1000),
        "to_ms": int(answer.as_of * 1000),
        "pod": answer.pod or "",
    }
    quoted = {name: quote(str(value), safe="") for name, value in values.items()}
    for link in () if answer.draft else configured:
        if link.cluster in (None, work.cluster) and (answer.pod or "{pod}" not in link.url):
            yield link.label, link.url.format_map(quoted)


def _resource(ref: Ref) -> str:
    """Volcano's Job must not be taken for the built-in one."""
    group = "" if ref.group in _UNAMBIGUOUS_GROUPS else f".{ref.group}"
    return f"{ref.kind.lower()}{group}/{ref.name}"
