"""The past jobs that a forecast needs to replay, with other tenants' made anonymous."""

from collections.abc import Sequence

from msgspec.structs import replace

from whyqueued.bundle.foreign_records import ForeignRecords
from whyqueued.bundle.pseudonyms import Pseudonyms
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.model.history import JobRecord


def anonymous(
    history: Sequence[JobRecord], case: Case, names: Pseudonyms, foreign: ForeignRecords | None
) -> tuple[JobRecord, ...]:
    """In the same order, which breaks ties. Only the workload itself keeps its stretches."""
    ref = case.workload.ref

    def kept(job: JobRecord) -> JobRecord:
        if (job.namespace, job.name) != (ref.namespace, ref.name):
            job = replace(job, stretches=())
        return job if foreign is None or names.sees(job.namespace) else foreign.value(job)

    return tuple(map(kept, history))
