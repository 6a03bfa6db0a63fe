"""The groups and queues of KAI, the coscheduling plugin and Kubernetes' own gang scheduling."""

from whyqueued.model.quantities import Resources
from whyqueued.model.records import Record


class Gang(Record, frozen=True, kw_only=True):
    KIND = "PodGroup"

    minimum: int = 1


class KaiGroup(Gang, frozen=True, kw_only=True):
    """Its conditions are the reasons of the latest scheduling attempt."""

    GROUP = "scheduling.run.ai"

    queue: str = ""


class KaiQueue(Record, frozen=True, kw_only=True):
    """Amounts are GPUs, which KAI may split; `None` is unlimited."""

    KIND = "Queue"
    GROUP = "scheduling.run.ai"

    parent: str = ""
    quota: float | None = None
    limit: float | None = None
    allocated: float = 0.0


class CoschedulingGroup(Gang, frozen=True, kw_only=True):
    GROUP = "scheduling.x-k8s.io"


class ElasticQuota(Record, frozen=True, kw_only=True):
    KIND = "ElasticQuota"
    GROUP = "scheduling.x-k8s.io"

    max: Resources = {}


class NativeGroup(Gang, frozen=True, kw_only=True):
    GROUP = "scheduling.k8s.io"


class NativeWorkload(Gang, frozen=True, kw_only=True):
    """The first form of the API. Its minimum is the smallest of its groups'."""

    KIND = "Workload"
    GROUP = "scheduling.k8s.io"
