"""Which version of each kind a cluster serves, if any."""

import math
import threading
import time
from collections import defaultdict

import msgspec

from whyqueued.kube.client import KubeClient, KubeError
from whyqueued.kube.wire import Kind


class _Version(msgspec.Struct):
    version: str


class _Group(msgspec.Struct, rename="camel"):
    name: str
    versions: list[_Version] = []
    preferred_version: _Version | None = None


class _Groups(msgspec.Struct):
    groups: list[_Group]


class _Resource(msgspec.Struct):
    name: str


class _Resources(msgspec.Struct):
    resources: list[_Resource] | None = None


class Discovery:
    """Keeps each answer, failures included, for `max_age` seconds: every kind asks the same."""

    def __init__(self, client: KubeClient, max_age: float = math.inf) -> None:
        self._client, self._max_age = client, max_age
        self._answers: dict[str, tuple[float, bytes | KubeError]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def groups(self) -> list[_Group]:
        """Everyone who can log in may ask this, so a failure is the whole cluster's."""
        return self._client.parse(self._get("/apis"), _Groups).groups

    def root(self, kind: Kind) -> str | None:
        """Such as `/apis/batch/v1`; None when the kind is not installed."""
        groups = self.groups()
        if not kind.group:
            return "/api/v1"
        group = next((each for each in groups if each.name == kind.group), _Group(""))
        # A group's newest version need not hold all of its kinds.
        for each in sorted(group.versions, key=lambda each: each != group.preferred_version):
            root = f"/apis/{kind.group}/{each.version}"
            served = self._client.parse(self._get(root), _Resources).resources or []
            if _Resource(kind.plural) in served:
                return root
        return None

    def _get(self, path: str) -> bytes:
        with self._locks[path]:
            asked, answer = self._answers.get(path, (0.0, None))
            if answer is None or time.monotonic() - asked > self._max_age:
                try:
                    answer = self._client.get(path)
                except KubeError as error:
                    answer = error
                self._answers[path] = time.monotonic(), answer
        if isinstance(answer, KubeError):
            raise KubeError(self._client.name, answer.cause, answer.status)
        return answer
