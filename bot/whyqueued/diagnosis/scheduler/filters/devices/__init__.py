"""Filters for devices."""

from whyqueued.diagnosis.scheduler.filters.check import Filter
from whyqueued.diagnosis.scheduler.filters.devices.filter import device_claims

FILTERS: dict[str, Filter] = {"device claims": device_claims}
