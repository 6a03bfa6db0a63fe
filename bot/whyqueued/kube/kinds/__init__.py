"""Every kind that is read. A new one is a module and a line here."""

from whyqueued.kube.kinds import (
    admission,
    apps,
    batch,
    cluster,
    devices,
    gpu_software,
    operators,
    pods,
    queues,
    storage,
)
from whyqueued.kube.wire import Kind

KINDS: tuple[Kind, ...] = (
    *pods.KINDS,
    *cluster.KINDS,
    *batch.KINDS,
    *apps.KINDS,
    *admission.KINDS,
    *storage.KINDS,
    *devices.KINDS,
    *gpu_software.KINDS,
    *queues.KINDS,
    *operators.KINDS,
)
