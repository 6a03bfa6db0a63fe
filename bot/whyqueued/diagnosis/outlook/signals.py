"""What an autoscaler has done, or could do, about one pod."""

import re
from typing import Literal

from msgspec.structs import replace

from whyqueued.diagnosis.nodes.health import is_startup_taint
from whyqueued.model.findings import Fact, Quote

PATIENCE = 15 * 60
"""Seconds after which both autoscalers give up on a machine that has not joined."""
ATTEMPTS = 2
"""After so many have failed, the next is not expected to succeed."""

Obstacle = Literal[
    "cloud", "backoff", "maximum", "limit", "no_match", "lacks_resource", "never_joins", "not_ready"
]

_JOBS_OWN_RULES = {
    "taint": re.compile(r"untolerated taint|did not tolerate"),
    "disk": re.compile(r"volume node affinity|Volume's node affinity"),
    "selector": re.compile(r"node affinity/selector|incompatible requirements"),
}
_TAINT_KEY = re.compile(r"(?:untolerated taint \{|did not tolerate (?:taint \(taint=)?)([\w./-]+)")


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
    startup_taint: str = ""
    """A taint that new nodes lose once they are ready, and that the autoscaler takes to stay."""

    @property
    def rule(self) -> str | None:
        """What of the job's own kept it off a kind of node that could be added."""
        text = self.said.text if self.said and self.obstacle == "no_match" else ""
        if self.startup_taint:
            return None
        return next((name for name, sign in _JOBS_OWN_RULES.items() if sign.search(text)), None)


def with_startup_taint(refused: ScaleUpRefused) -> ScaleUpRefused:
    text = refused.said.text if refused.said and refused.obstacle == "no_match" else ""
    named = filter(is_startup_taint, _TAINT_KEY.findall(text))
    return replace(refused, startup_taint=next(named, ""))


class MayScaleUp(Fact, frozen=True, kw_only=True):
    """It has not seen the pod, and what size its new nodes have is not written anywhere."""

    autoscaler: str
    groups: tuple[str, ...]


Signal = NodeComing | ScaleUpRefused | MayScaleUp
