"""Which words name another tenant, or something of theirs."""

import re
from collections.abc import Iterable, Set

from whyqueued.access.audience import Audience
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.model.records import Event, Namespace, Record
from whyqueued.model.snapshot import Snapshot

# Kubernetes writes these in its own messages, whatever anyone has named after them.
_VOCABULARY = frozenset(
    "cpu default gpu image job main memory node nodes pod pods queue volume".split()  # noqa: SIM905
)
# Only such a word is worth a pass over every pod.
_MAY_BE_UID = re.compile(r"\w+(-\w+){2,}|[0-9a-f]{32}")


class Foreign:
    """Holds no copy of the pods' names: that would be 25 MB an audience on the largest clusters."""

    def __init__(self, audience: Audience, snapshot: Snapshot) -> None:
        self._known: list[Set[str]] = [_VOCABULARY]
        self._theirs: list[Set[str]] = []
        self._their_pods: list[Iterable[Pod]] = []
        everywhere = {each.name for each in snapshot.all(Namespace)}
        everywhere.update(*map(snapshot.namespaces, snapshot.classes()))
        unseen = {name for name in everywhere if name and not audience.sees(snapshot.cluster, name)}
        self.namespaces = {name for name in unseen if not _is_system(name)} - _VOCABULARY
        for cls in set(snapshot.classes()) - {Pod, Event}:
            for namespace in snapshot.namespaces(cls):
                if namespace in unseen:
                    self._theirs.append(snapshot.digest(cls, namespace, _identifiers))
                else:
                    self._known.append(snapshot.digest(cls, namespace, _names))
        for namespace in snapshot.namespaces(Pod):
            if namespace in unseen:
                self._theirs.append(snapshot.keys(Pod, namespace))
                self._their_pods.append(snapshot.all(Pod, namespace))
            else:
                self._known.append(snapshot.keys(Pod, namespace))

    def names_among(self, words: set[str]) -> set[str]:
        """A name that the audience's own objects also have is not foreign."""
        words = words.difference(*(each & words for each in self._known))
        found: set[str] = set().union(*(each & words for each in self._theirs))
        if uids := set(filter(_MAY_BE_UID.fullmatch, words - found)):
            found.update(pod.uid for pods in self._their_pods for pod in pods if pod.uid in uids)
        return found


def _names(records: Iterable[Record]) -> set[str]:
    return {each.name for each in records}


def _identifiers(records: Iterable[Record]) -> set[str]:
    found: set[str] = set()
    for each in records:
        found.update((each.name, each.uid))
        if isinstance(each, Controller):
            found.update(owner.name for owner in each.owners)
    return found


def _is_system(namespace: str) -> bool:
    return namespace.startswith("kube-") or namespace.endswith("-system")
