"""Every kind that owns pods, reduced to pod sets."""

from enum import StrEnum

from whyqueued.model.pods import PodShape
from whyqueued.model.records import Labels, Record, Ref, Value

REVISION_LABEL = "controller-revision-hash"


class WorkType(StrEnum):
    DEVELOPMENT = "development"
    TRAINING = "training"
    INFERENCE = "inference"


class Progress(StrEnum):
    UNSEEN = "unseen"
    """Its controller has written no status."""
    ACTIVE = "active"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class PodSetTemplate(Value, frozen=True, kw_only=True):
    """One role of a job: so many pods from one template."""

    name: str
    count: int
    shape: PodShape | None = None
    """As written, before the API server's defaults; `None` when the manifest has no template."""
    labels: Labels = {}
    annotations: Labels = {}
    selects: Labels = {}
    """Labels that tell this role's pods from the job's other pods."""
    path: str | None = None
    """JSON pointer to the pod spec in the manifest."""
    pinned: bool = False
    """The shape's node affinity stands for the template's `nodeName`."""
    count_paths: tuple[str, ...] = ()
    """JSON pointers to the numbers that change with `count`; empty if it cannot be changed."""
    deferred: bool = False
    """Its operator makes these pods only once the other roles run."""


class Hold(Value, frozen=True):
    """An operator's own reason for starting no pod: a lock or a parallelism limit."""

    lock: str = ""
    holders: tuple[Ref, ...] = ()
    message: str = ""


class Controller(Record, frozen=True, kw_only=True):
    KIND = "Controller"

    kind: str
    group: str = ""
    pod_sets: tuple[PodSetTemplate, ...] = ()
    progress: Progress = Progress.ACTIVE
    status: str = ""
    """The controller's own word for its state, such as `Running`."""
    message: str = ""
    started: float | None = None
    ended: float | None = None
    cleans_up_after: int | None = None
    """Seconds from its end until its operator removes the pods that still run; `None` if never."""
    time_limit: int | None = None
    suspended: bool = False
    suspend_path: str | None = None
    managed_by: str = ""
    on_demand: bool = False
    """It makes pods only at times, so an absent pod is not a missing one."""
    separate_runs: bool = False
    """Each child is a run of its own, as under a CronJob."""
    cooperative: bool = False
    """Its pods work together, so the ones that run are of no use until the rest do."""
    keeps_old_pods: bool = False
    """A rollout ends no old pod until a new one is ready."""
    revision: str = ""
    """What a StatefulSet's next pod would carry under `REVISION_LABEL`."""
    pod_labels: Labels = {}
    """Finds its pods when the chain of owners is broken."""
    runtime: Ref | None = None
    """Where a TrainJob's templates are."""
    hold: Hold | None = None
    work_type: WorkType | None = None
    user: str = ""
    opaque: bool = False
    """Its kind is not modelled, so only the fields that most kinds share were read."""
    partly_read: bool = False
    """A draft may ask for more than its pod sets show, so it is never said to start."""
    embedded: tuple[PodShape, ...] = ()
    """The pod specs and requests found anywhere in an opaque object."""

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name, self.group)

    @property
    def key(self) -> str:
        return controller_key(self.kind, self.group, self.name)

    @property
    def finished(self) -> bool:
        return self.progress in (Progress.SUCCEEDED, Progress.FAILED)

    @property
    def is_ready(self) -> bool:
        return self.is_true("Ready") or self.is_true("Available")


def controller_key(kind: str, group: str, name: str) -> str:
    return f"{kind}.{group}/{name}"
