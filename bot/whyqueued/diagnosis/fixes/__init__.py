"""Changes that start waiting work. Each is tried on a copy of the cluster before it is offered."""

from whyqueued.diagnosis.fixes.advice import Advice, advise
from whyqueued.diagnosis.fixes.best_action import best_single_action, started_by_repair
from whyqueued.diagnosis.fixes.other_clusters import in_other_clusters
from whyqueued.diagnosis.fixes.repairs import repaired

__all__ = [
    "Advice",
    "advise",
    "best_single_action",
    "in_other_clusters",
    "repaired",
    "started_by_repair",
]
