"""Filters for volumes."""

from whyqueued.diagnosis.filters.check import Filter

FILTERS: dict[str, Filter] = {}
