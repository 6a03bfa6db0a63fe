"""Pod affinity between the audience's namespaces and others', reduced to which pods match.

Keeping such a rule's labels on the other side's pods would show them, and a tenant could write a
rule to test guesses. So the rule and the pods that it matches get one meaningless label instead.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from whyqueued.bundle.foreign_records import NAMESPACE_LABEL
from whyqueued.model.pods import AffinityTerm, PodShape
from whyqueued.model.records import Labels, Namespace, Record
from whyqueued.model.selectors import Requirement, Selector
from whyqueued.model.snapshot import Snapshot


class CrossTenantAffinity:
    def __init__(
        self, snapshot: Snapshot, records: Iterable[Record], sees: Callable[[str], bool]
    ) -> None:
        self._snapshot = snapshot
        records = list(records)
        authors = {
            (term, sees(record.namespace))
            for record in records
            for part in _with_pods(record)
            for term in _crossing(part.shape)
        }
        linking = {
            term
            for term, own in authors
            for record in records
            if sees(record.namespace) != own
            and any(self._matches(term, record.namespace, part) for part in _with_pods(record))
        }
        self._marks = {term: f"whyqueued.k8s.io/rule-{n}" for n, term in enumerate(linking)}

    def reduced(self, record: Record) -> Record:
        if not self._marks:
            return record
        if pod_sets := getattr(record, "pod_sets", ()):
            reduced = tuple(self._part(each, record.namespace) for each in pod_sets)
            return replace(record, pod_sets=reduced)
        return self._part(record, record.namespace) if hasattr(record, "shape") else record

    def _part(self, part: Any, namespace: str) -> Any:
        marks = {m: "" for term, m in self._marks.items() if self._matches(term, namespace, part)}
        if marks and hasattr(part, "labels"):
            part = replace(part, labels=part.labels | marks)
        if (shape := part.shape) and any(each in self._marks for each in _crossing(shape)):
            affinity, anti = (
                tuple(map(self._term, e)) for e in (shape.affinity, shape.anti_affinity)
            )
            part = replace(part, shape=replace(shape, affinity=affinity, anti_affinity=anti))
        return part

    def _term(self, term: AffinityTerm) -> AffinityTerm:
        if term not in self._marks:
            return term
        marked = Selector((Requirement(self._marks[term], "Exists"),))
        return AffinityTerm(term.topology_key, marked, namespace_selector=Selector())

    def _matches(self, term: AffinityTerm, namespace: str, part: object) -> bool:
        labels: Labels = getattr(part, "labels", {})
        if term.selector is None or not term.selector.matches(labels):
            return False
        found = self._snapshot.get(Namespace, namespace)
        chosen = term.namespace_selector
        return namespace in term.namespaces or (
            chosen is not None
            and chosen.matches(found.labels if found else {NAMESPACE_LABEL: namespace})
        )


def _with_pods(record: Record) -> Iterable[Any]:
    """A pod, or each template of pods that the record holds."""
    return (record,) if hasattr(record, "shape") else getattr(record, "pod_sets", ())


def _crossing(shape: PodShape | None) -> Iterator[AffinityTerm]:
    if shape and (shape.affinity or shape.anti_affinity):
        terms = (*shape.affinity, *shape.anti_affinity)
        yield from (each for each in terms if each.namespaces or each.namespace_selector)
