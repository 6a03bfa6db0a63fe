"""Filters for devices."""

from whyqueued.diagnosis.scheduler.filters.check import Filter
from whyqueued.diagnosis.scheduler.filters.devices.filter import device_claims
from whyqueued.diagnosis.scheduler.filters.shared_gpus.filter import shared_gpus, unbookable_shares

FILTERS: dict[str, Filter] = {
    "device claims": device_claims,
    "room on a card": shared_gpus,
    "how cards are shared": unbookable_shares,
}
