"""Filters for volumes."""

from whyqueued.diagnosis.scheduler.filters.check import Filter
from whyqueued.diagnosis.scheduler.filters.volumes.attach_limits import attach_limits
from whyqueued.diagnosis.scheduler.filters.volumes.binding import volume_binding
from whyqueued.diagnosis.scheduler.filters.volumes.exclusive import exclusive_volumes

EXCLUSIVE = "single-pod volumes"

FILTERS: dict[str, Filter] = {
    "volumes": volume_binding,
    EXCLUSIVE: exclusive_volumes,
    "disk attach limits": attach_limits,
}
