"""Kinds that start a run of another kind from time to time."""

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.wire import Kind, Object, Wire
from whyqueued.model.controllers import Controller, WorkType


class _Spec(Wire):
    suspend: bool = False


class _Schedule(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)


def scheduled(group: str, kind: str) -> Kind:
    def build(source: _Schedule) -> Controller:
        return Controller(
            **wire.identity(source),
            kind=kind,
            group=group,
            suspended=source.spec.suspend,
            suspend_path="/spec/suspend",
            on_demand=True,
            separate_runs=True,
            work_type=WorkType.TRAINING,
        )

    return Kind(group, kind, f"{kind.lower()}s", _Schedule, build)
