"""Changes that start waiting work. Each is tried on a copy of the cluster before it is offered."""

from whyqueued.diagnosis.fixes.advice import Advice, advise, in_other_clusters
from whyqueued.diagnosis.fixes.repairs import repaired

__all__ = ["Advice", "advise", "in_other_clusters", "repaired"]
