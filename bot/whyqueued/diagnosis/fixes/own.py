"""Remedies that the owner makes in the manifest, before submitting it again."""

from collections.abc import Callable, Collection

from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.template_edits import Change, edit_pod_sets
from whyqueued.model.findings import Fact


def edit(fact: Fact, change: Change, burden: int, names: Collection[str] | None = None) -> Remedy:
    """A remedy that changes the templates of these roles, or of all."""
    return own(fact, lambda case: edit_pod_sets(case, change, names), burden)


def own(fact: Fact, apply: Callable[[Case], Case], burden: int) -> Remedy:
    return Remedy(
        fact=fact, who="you", apply=apply, patch=(), resubmit=True, burden=burden, kind="edit"
    )
