"""Filters for volumes."""

from whyqueued.diagnosis.filters.check import Filter
from whyqueued.diagnosis.filters.volumes.attach_limits import attach_limits
from whyqueued.diagnosis.filters.volumes.binding import volume_binding
from whyqueued.diagnosis.filters.volumes.exclusive import exclusive_volumes

EXCLUSIVE = "single-pod volumes"

FILTERS: dict[str, Filter] = {
    "volumes": volume_binding,
    EXCLUSIVE: exclusive_volumes,
    "disk attach limits": attach_limits,
}
