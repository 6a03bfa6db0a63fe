"""Remedies that more than one queue system offers."""

from typing import Any

from msgspec.structs import replace

from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.kubectl import Command
from whyqueued.model.findings import Fact
from whyqueued.model.records import Record, Ref
from whyqueued.model.report import StepKind


class UseQueue(Fact, frozen=True):
    queue: str


class ReopenQueue(Fact, frozen=True):
    queue: Ref


class RaiseQueueQuota(Fact, frozen=True):
    queue: str
    setting: str
    more: dict[str, int]
    flavor: str = ""
    others_first: bool = False
    """It is more than the work needs, since some of it goes to the work ahead."""


def editing(
    fact: Fact, burden: int, record: Record, command: Command, kind: StepKind, **fields: Any
) -> Remedy:
    """An administrator's edit, made on top of whatever else a what-if has changed.

    `command` makes the same change to the object as `fields` make to its record.
    """

    def apply(case: Case) -> Case:
        current = case.snapshot.get(type(record), record.name, record.namespace)
        return case.with_objects([replace(current, **fields)]) if current else case

    return Remedy(
        fact=fact,
        who="admin",
        apply=apply,
        burden=burden,
        kind=kind,
        targets=(record.ref,),
        commands=(command,),
    )
