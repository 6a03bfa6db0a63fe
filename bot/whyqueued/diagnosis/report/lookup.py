"""From what someone typed to the workloads that it could mean."""

import difflib
import re
from collections.abc import Iterator, Sequence, Set

from msgspec.structs import replace

from whyqueued.diagnosis import queues
from whyqueued.diagnosis.queues.entries import tops_of
from whyqueued.diagnosis.stages.waiting import waiting_work
from whyqueued.diagnosis.workloads.like_jobs import matches
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.errors import UserError
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref, Value
from whyqueued.model.snapshot import Snapshot

MAX_QUERY_LENGTH = 600

_SHORT_KINDS = {
    "cj": "cronjob",
    "deploy": "deployment",
    "ds": "daemonset",
    "isvc": "inferenceservice",
    "lws": "leaderworkerset",
    "op": "operation",
    "pg": "podgroup",
    "po": "pod",
    "rs": "replicaset",
    "sparkapp": "sparkapplication",
    "sts": "statefulset",
    "vcjob": "job.batch.volcano.sh",
    "vj": "job.batch.volcano.sh",
    "wf": "workflow",
    "wl": "workload",
}
_RUN_ID = re.compile(r"(?:plx-operation-)?([0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})")
_RUN_ID_LABEL = "app.kubernetes.io/instance"
_SUGGESTIONS = 5
_NAMES_COMPARED = 3000

Top = Pod | Controller


class Query(Value, frozen=True):
    name: str
    kind: str | None = None
    """In `a/name` with no namespace given, `a` may turn out to be the namespace."""
    namespace: str | None = None
    cluster: str | None = None
    group: str | None = None
    """Set only when the query names one object exactly."""

    @classmethod
    def parse(cls, text: str, namespace: str | None = None, cluster: str | None = None) -> "Query":
        """`NAME`, `KIND/NAME`, `NAMESPACE/NAME` or `NAMESPACE/KIND/NAME`."""
        if len(text) > MAX_QUERY_LENGTH:
            raise UserError(f"A name is at most {MAX_QUERY_LENGTH} characters long.")
        *before, name = (part.strip() for part in text.lower().strip().strip("/").split("/"))
        if not name or not all(before) or len(before) > 2:
            raise UserError("Give a name as NAME, KIND/NAME or NAMESPACE/NAME.")
        namespace = before[0] if len(before) == 2 else namespace and namespace.lower()
        return cls(name, before[-1] if before else None, namespace, cluster)

    @classmethod
    def of(cls, cluster: str, ref: Ref) -> "Query":
        return cls(ref.name, ref.kind, ref.namespace, cluster, ref.group)

    @property
    def run_id(self) -> str | None:
        """Polyaxon's, which it shows with or without hyphens."""
        match = _RUN_ID.fullmatch(self.name)
        return match[1].replace("-", "") if match else None


def find(snapshot: Snapshot, query: Query, namespaces: Sequence[str]) -> list[Top]:
    """Looks only in `namespaces`, which are those that the asker may see."""
    for reading in _readings(query):
        among = [each for each in namespaces if reading.namespace in (None, each)]
        for search in (_named, _by_pattern, _by_run_id, _by_queue_entry, _not_in_snapshot):
            if found := {each.ref: each for each in search(snapshot, reading, among)}:
                return [found[ref] for ref in sorted(found)]
    return []


def suggestions(snapshot: Snapshot, query: Query, namespaces: Sequence[str]) -> list[Top]:
    """The same name elsewhere, then names that hold it, then likely typos."""
    tops: dict[str, list[Top]] = {}
    for top in (*waiting_work(snapshot, namespaces), *_unowned(snapshot, namespaces)):
        tops.setdefault(top.name, []).append(top)
    names = sorted((name for name in tops if query.name in name), key=len)
    names += difflib.get_close_matches(query.name, list(tops)[:_NAMES_COMPARED], _SUGGESTIONS, 0.7)
    # A pod that has been replaced still starts with its job's name.
    names += (name for name in tops if query.name.startswith(f"{name}-"))
    return list({top.ref: top for name in names for top in tops[name]}.values())[:_SUGGESTIONS]


def names_among(snapshot: Snapshot, words: Set[str], namespaces: Sequence[str]) -> set[str]:
    """Those of the words that are the name of a pod or a controller."""
    found: set[str] = set()
    for namespace in namespaces:
        found.update(word for word in words if snapshot.get(Pod, word, namespace))
        found |= words & {each.name for each in snapshot.all(Controller, namespace)}
    return found


def is_named(ref: Ref, pattern: str) -> bool:
    """Whether a name as `Query.parse` takes it, with `*` for any characters, means this."""
    return any(
        matches(ref.name, each.name)
        and each.namespace in (None, ref.namespace)
        and _is_kind(ref, each)
        for each in _readings(Query.parse(pattern))
    )


def namespaces_with_work(snapshot: Snapshot) -> list[str]:
    return sorted({*snapshot.namespaces(Pod), *snapshot.namespaces(Controller)})


def _readings(query: Query) -> Iterator[Query]:
    yield query
    if query.kind and query.group is None and query.namespace in (None, query.kind):
        yield replace(query, kind=None, namespace=query.kind)


def _named(snapshot: Snapshot, query: Query, namespaces: Sequence[str]) -> Iterator[Top]:
    for namespace in namespaces:
        pod = snapshot.get(Pod, query.name, namespace)
        if pod and _is_kind(pod.ref, query):
            yield top_owner(snapshot, pod)
        for each in snapshot.all(Controller, namespace):
            if each.name == query.name and _is_kind(each.ref, query):
                top = top_owner(snapshot, each)
                # One run of a schedule has an answer of its own.
                yield each if isinstance(top, Controller) and top.separate_runs else top


def _by_pattern(snapshot: Snapshot, query: Query, namespaces: Sequence[str]) -> Iterator[Top]:
    if "*" in query.name and query.group is None:
        for top in _unowned(snapshot, namespaces):
            if matches(top.name, query.name) and _is_kind(top.ref, query):
                yield top


def _by_run_id(snapshot: Snapshot, query: Query, namespaces: Sequence[str]) -> Iterator[Top]:
    if run_id := query.run_id:
        for namespace in namespaces:
            members: list[Top] = [*snapshot.all(Controller, namespace)]
            for each in (*members, *snapshot.all(Pod, namespace)):
                if each.labels.get(_RUN_ID_LABEL) == run_id or run_id in each.name:
                    yield top_owner(snapshot, each)


def _by_queue_entry(snapshot: Snapshot, query: Query, namespaces: Sequence[str]) -> Iterator[Top]:
    """The name that a queue shows for it."""
    for namespace in namespaces:
        for cls in queues.entry_kinds():
            entry = snapshot.get(cls, query.name, namespace)
            if entry and _is_kind(entry.ref, query):
                yield from tops_of(snapshot, entry)[:1]


def _not_in_snapshot(snapshot: Snapshot, query: Query, namespaces: Sequence[str]) -> Iterator[Top]:
    """An owner of a kind that we do not read is known only from what it owns."""
    for namespace in namespaces:
        members: list[Top] = [*snapshot.all(Controller, namespace)]
        for each in (*members, *snapshot.all(Pod, namespace)):
            if each.owners[0].name == query.name if each.owners else each.labels:
                top = top_owner(snapshot, each)
                if top.name == query.name and _is_kind(top.ref, query):
                    yield top


def _unowned(snapshot: Snapshot, namespaces: Sequence[str]) -> Iterator[Top]:
    for namespace in namespaces:
        yield from (each for each in snapshot.all(Controller, namespace) if not each.owners)
        yield from (each for each in snapshot.all(Pod, namespace) if not each.owners)


def _is_kind(ref: Ref, query: Query) -> bool:
    if query.kind is None:
        return True
    if query.group is not None:
        return (ref.kind, ref.group) == (query.kind, query.group)
    typed = query.kind.lower()
    short = _SHORT_KINDS.get(typed) or _SHORT_KINDS.get(typed.removesuffix("s"))
    kind, _, group = (short or typed).partition(".")
    group = re.sub(r"^v\d\w*(\.|$)", "", group)
    return kind in (ref.kind.lower(), f"{ref.kind.lower()}s") and group in ("", ref.group)
