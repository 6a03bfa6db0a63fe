"""Words on the cluster's own objects that may be another team's name: `team=vision`, `vision-cq`.

Left as they are, they would tell whose the pseudonymous work that uses them is.
"""

from collections.abc import Collection, Iterator, Sequence

from whyqueued.access.record_contents import parts_of, strings_of
from whyqueued.access.vocabulary import is_common
from whyqueued.config.policy import PoolConfig
from whyqueued.model.nodes import Node
from whyqueued.model.records import Record

_NAMED_FOR_TEAMS = ("ClusterQueue", "Cohort", "Queue", "PriorityClass", "WorkloadPriorityClass")
_USES = ("queue", "cluster_queue", "reserved_in", "priority_class")
_PARENTS = ("cohort", "parent")


def team_names(
    shared: Sequence[Record],
    own: Sequence[Record],
    pools: Sequence[PoolConfig],
    answered: Collection[str],
) -> set[str]:
    """Those that the audience's work does not use, and that the answer does not give."""
    nodes = [each for each in shared if isinstance(each, Node)]
    queues = {each.name: each for each in shared if each.ref.kind in _NAMED_FOR_TEAMS}
    used = {*answered, *_used_by(own), *(n for n, q in queues.items() if _is_default(q))}
    for name in (reached := list(used & queues.keys())):
        for parent in _parents(queues.get(name)):
            if parent not in used:
                used.add(parent)
                reached.append(parent)
    unused = {*queues, *(p for each in queues.values() for p in _parents(each))} - used
    unused |= {value for q in queues.values() for value in q.labels.values()} - used

    rest = [e for e in shared if not isinstance(e, Node) and e.ref.kind not in _NAMED_FOR_TEAMS]
    selected = strings_of([*own, *rest, *pools])
    marks = {each for node in nodes for each in node.labels.items()}
    marks |= {(taint.key, taint.value) for node in nodes for taint in node.taints}
    needed = {value for key, value in marks if key in selected or _is_platforms(key)}
    unused |= {value for _, value in marks} - needed - set(answered)
    named = {each.name for each in (*nodes, *rest)} | needed
    return {each for each in unused - named if each and not is_common(each)}


def _is_platforms(key: str) -> bool:
    return "/" in key and is_common(key)


def _is_default(record: Record) -> bool:
    return bool(getattr(record, "is_default", False)) or record.name.startswith("system-")


def _parents(record: Record | None) -> Iterator[str]:
    return filter(None, (getattr(record, field, "") for field in _PARENTS))


def _used_by(own: Sequence[Record]) -> Iterator[str]:
    for part in parts_of(own):
        yield from (getattr(part, field, "") for field in _USES)
        for field in ("labels", "annotations"):
            if isinstance(marks := getattr(part, field, None), dict):
                yield from (v for key, v in marks.items() if "queue" in key or "priority" in key)
