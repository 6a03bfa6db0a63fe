"""Volcano, recomputed from its objects."""

from whyqueued.diagnosis.queues.volcano.admission import assess, why_ended
from whyqueued.diagnosis.queues.volcano.usage import overviews, released

__all__ = ["assess", "overviews", "released", "why_ended"]
