"""What a diagnosis finds: numbers and references, never prose.

A plain `str` in a fact is shown to whoever may see the workload, so it must come from the
workload itself or from a cluster-scoped object's name or labels. Anything that may belong to
another tenant is a `Ref`, a `Holder` or a `Quote`, which the access filter recognises.
"""

from typing import ClassVar

import msgspec

from whyqueued.model.causes import Basis, Cause, Stage, Verdict
from whyqueued.model.records import Ref, Value


class Fact(msgspec.Struct, frozen=True):
    """Worded by `templates/facts/**/<class name in snake case>.j2`."""

    @property
    def asker_has_a_way_out(self) -> bool:
        """Its advice names one that takes the asker's judgement, and so is not among the fixes."""
        return False


class Rejection(Fact, frozen=True):
    """Why one node does not take one pod. Hashable, so that equal ones can be grouped."""

    CAUSE: ClassVar[Cause]

    @property
    def cause(self) -> Cause:
        return self.CAUSE

    @property
    def verdict(self) -> Verdict:
        return self.cause.verdict


class NotModelled(Rejection, frozen=True):
    """The node may or may not fit: the rule, or the data it needs, is beyond us."""

    CAUSE = Cause.UNKNOWN

    what: str


class Quote(Value, frozen=True):
    """Free text written by the cluster about `source`."""

    source: Ref
    text: str
    reason: str = ""
    at: float | None = None
    count: int = 1


class Holder(Value, frozen=True, kw_only=True):
    """Work that holds room or quota, or waits ahead. Others may see only its size."""

    ref: Ref
    gpus: int = 0
    accelerator: str = ""
    """The resource that `gpus` counts, where that is no GPU: a TPU, say."""
    cpu: int = 0
    memory: int = 0
    pods: int = 1
    owner: str | None = None
    since: float | None = None
    ends_by: float | None = None
    ending: bool = False
    abandoned: bool = False
    """It has finished, and its pods stay until somebody deletes it."""
    short: tuple[str, int] | None = None
    """The resource that the asker lacks and how much of it this holds, where that is no GPU."""
    gpu_utilization: float | None = None
    """From 0 to 1."""


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    cause: Cause
    fact: Fact
    stage: Stage
    verdict: Verdict
    basis: Basis = Basis.COMPUTED
    never: bool = False
    """It cannot start as written, however long one waits."""
    role: str | None = None
    nodes: tuple[str, ...] = ()
    """The nodes it concerns."""
    culprit: Ref | None = None
    """The shared thing at fault: a node, queue or quota. Jobs with the same one wait together."""
    busy_nodes: int = 0
    """Other nodes that will take the pod as it is, once their work ends."""


def finding(
    cause: Cause,
    fact: Fact,
    *,
    basis: Basis = Basis.COMPUTED,
    verdict: Verdict | None = None,
    stage: Stage | None = None,
    never: bool = False,
    role: str | None = None,
    nodes: tuple[str, ...] = (),
    culprit: Ref | None = None,
) -> Finding:
    """A finding whose stage and verdict are the cause's own unless given."""
    return Finding(
        cause=cause,
        fact=fact,
        stage=stage or cause.stage,
        verdict=verdict or cause.verdict,
        basis=basis,
        never=never,
        role=role,
        nodes=nodes,
        culprit=culprit,
    )
