"""Filters for devices."""

from whyqueued.diagnosis.filters.check import Filter
from whyqueued.diagnosis.filters.devices.filter import device_claims

FILTERS: dict[str, Filter] = {"device claims": device_claims}
