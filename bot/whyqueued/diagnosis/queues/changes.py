"""Remedies that more than one queue system offers."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.model.findings import Fact
from whyqueued.model.records import Record, Ref


class UseQueue(Fact, frozen=True):
    queue: str


class ReopenQueue(Fact, frozen=True):
    queue: Ref


class RaiseQueueQuota(Fact, frozen=True):
    queue: str
    setting: str
    more: dict[str, int]


def by_admin(fact: Fact, burden: int, apply: Callable[[Case], Case]) -> Remedy:
    return Remedy(fact=fact, who="admin", apply=apply, burden=burden)


def editing(fact: Fact, burden: int, record: Record | None, **fields: Any) -> Remedy:
    """An administrator's edit to a queue, made on top of whatever else a what-if has changed."""

    def apply(case: Case) -> Case:
        current = record and case.snapshot.get(type(record), record.name, record.namespace)
        return case.with_objects([replace(current, **fields)]) if current else case

    return by_admin(fact, burden, apply)
