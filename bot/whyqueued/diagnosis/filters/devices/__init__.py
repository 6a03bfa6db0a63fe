"""Filters for devices."""

from whyqueued.diagnosis.filters.check import Filter

FILTERS: dict[str, Filter] = {}
