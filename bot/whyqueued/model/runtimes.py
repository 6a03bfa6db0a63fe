"""The templates that TrainJobs are made from."""

from whyqueued.model.controllers import PodSetTemplate
from whyqueued.model.records import Record

TRAINER_ROLE = "node"
"""The role, and the container in it, that a TrainJob's `trainer` overrides."""
LAUNCHER_ROLE = "launcher"
UNSUPPORTED = "TrainingRuntimeNotSupported"
"""The reason for which a TrainJob fails without ever having had a pod."""

NO_SERVING_RUNTIME = ("NoSupportingRuntime", "RuntimeNotRecognized", "RuntimeDisabled")
"""KServe's reasons for making no pods."""


class TrainingRuntime(Record, frozen=True, kw_only=True):
    KIND = "TrainingRuntime"
    GROUP = "trainer.kubeflow.org"

    pod_sets: tuple[PodSetTemplate, ...] = ()
    launcher_is_node: bool = False
    """MPI's launcher trains too, and counts as one of a TrainJob's nodes."""


class ClusterTrainingRuntime(TrainingRuntime, frozen=True, kw_only=True):
    KIND = "ClusterTrainingRuntime"
