"""Kueue, recomputed from its objects."""

from whyqueued.diagnosis.queues.kueue.admission import assess
from whyqueued.diagnosis.queues.kueue.usage import overviews, released

__all__ = ["assess", "overviews", "released"]
