"""What an autoscaler has done, or could do, about one pod."""

from typing import Literal

from whyqueued.model.findings import Fact, Quote

PATIENCE = 15 * 60
"""Seconds after which both autoscalers give up on a machine that has not joined."""

Obstacle = Literal["cloud", "backoff", "maximum", "limit", "no_match", "lacks_resource"]


class NodeComing(Fact, frozen=True, kw_only=True):
    autoscaler: str
    groups: tuple[str, ...]
    asked_at: float
    overdue: bool


class ScaleUpRefused(Fact, frozen=True, kw_only=True):
    autoscaler: str
    obstacle: Obstacle
    groups: tuple[str, ...] = ()
    said: Quote | None = None
    limit: tuple[str, int, int] | None = None
    """The resource, how much is in use, and the limit."""
    would_hold: bool = False
    """The node that it cannot add would take the pod."""


class MayScaleUp(Fact, frozen=True, kw_only=True):
    """It has not seen the pod, and what size its new nodes have is not written anywhere."""

    autoscaler: str
    groups: tuple[str, ...]


Signal = NodeComing | ScaleUpRefused | MayScaleUp
