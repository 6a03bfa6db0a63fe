"""Jobs and CronJobs."""

from datetime import datetime

import msgspec

from whyqueued.kube import wire
from whyqueued.kube.pod_spec import PodTemplate, pod_set
from whyqueued.kube.wire import Kind, Object, Wire, WireCondition
from whyqueued.model.controllers import Controller, PodSetTemplate, Progress, WorkType

_BUILT_IN_MANAGER = "kubernetes.io/job-controller"


class JobSpec(Wire):
    template: PodTemplate = msgspec.field(default_factory=PodTemplate)
    parallelism: int | None = None
    completions: int | None = None
    suspend: bool = False
    managed_by: str = ""
    active_deadline_seconds: int | None = None

    @property
    def width(self) -> int:
        """How many pods run at once."""
        parallelism = 1 if self.parallelism is None else self.parallelism
        return parallelism if self.completions is None else min(parallelism, self.completions)


class JobTemplate(Wire):
    spec: JobSpec = msgspec.field(default_factory=JobSpec)


class _JobStatus(Wire):
    conditions: tuple[WireCondition, ...] = ()
    start_time: datetime | None = None
    completion_time: datetime | None = None
    succeeded: int = 0


class _Job(Object):
    spec: JobSpec = msgspec.field(default_factory=JobSpec)
    status: _JobStatus = msgspec.field(default_factory=_JobStatus)


def _pods(spec: JobSpec, path: str, succeeded: int = 0) -> PodSetTemplate:
    count_paths: tuple[str, ...] = (f"{path}/parallelism",)
    if spec.completions is None:
        # A work queue makes no more pods once one has succeeded.
        count = 0 if succeeded else spec.width
    else:
        count = min(spec.width, spec.completions - succeeded)
        if spec.completions == spec.width:
            count_paths += (f"{path}/completions",)
    return pod_set("main", count, spec.template, f"{path}/template", count_paths=count_paths)


def _progress(status: _JobStatus) -> Progress:
    true = {each.type for each in status.conditions if each.status == "True"}
    if true & {"Failed", "FailureTarget"}:
        return Progress.FAILED
    if true & {"Complete", "SuccessCriteriaMet"}:
        return Progress.SUCCEEDED
    return Progress.ACTIVE if status.start_time or status.conditions else Progress.UNSEEN


def _job(source: _Job) -> Controller:
    spec, status = source.spec, source.status
    progress = _progress(status)
    finished = progress in (Progress.SUCCEEDED, Progress.FAILED)
    changes = (each.last_transition_time for each in status.conditions if each.status == "True")
    ended = status.completion_time or max(filter(None, changes), default=None)
    return Controller(
        **wire.identity(source),
        kind="Job",
        group="batch",
        conditions=wire.conditions(status.conditions),
        # A finished Job keeps the size that it ran at.
        pod_sets=(_pods(spec, "/spec", 0 if finished else status.succeeded),),
        progress=progress,
        started=wire.epoch(status.start_time),
        ended=wire.epoch(ended) if finished else None,
        time_limit=spec.active_deadline_seconds,
        suspended=spec.suspend or spec.parallelism == 0,
        suspend_path=None if spec.parallelism == 0 else "/spec/suspend",
        managed_by="" if spec.managed_by == _BUILT_IN_MANAGER else spec.managed_by,
        work_type=WorkType.TRAINING,
    )


class _CronSpec(Wire):
    job_template: JobTemplate = msgspec.field(default_factory=JobTemplate)
    suspend: bool = False


class _CronJob(Object):
    spec: _CronSpec = msgspec.field(default_factory=_CronSpec)


def _cron_job(source: _CronJob) -> Controller:
    return Controller(
        **wire.identity(source),
        kind="CronJob",
        group="batch",
        pod_sets=(_pods(source.spec.job_template.spec, "/spec/jobTemplate/spec"),),
        suspended=source.spec.suspend,
        suspend_path="/spec/suspend",
        on_demand=True,
        separate_runs=True,
        work_type=WorkType.TRAINING,
    )


KINDS = (
    Kind("batch", "Job", "jobs", _Job, _job),
    Kind("batch", "CronJob", "cronjobs", _CronJob, _cron_job),
)
