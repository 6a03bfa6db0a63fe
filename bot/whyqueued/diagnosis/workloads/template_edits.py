"""Changes to a workload's own manifest, for remedies to make."""

from collections.abc import Callable, Collection
from typing import Any

from msgspec.structs import replace

from whyqueued.diagnosis.workloads.case import Case
from whyqueued.diagnosis.workloads.workload import PodSet
from whyqueued.model.controllers import PodSetTemplate
from whyqueued.model.pods import PodShape
from whyqueued.model.requests import with_requests

Change = Callable[[PodShape], PodShape]

_COMPLETIONS = "/completions"


def edit_pod_sets(case: Case, change: Change, names: Collection[str] | None = None) -> Case:
    """Changes the templates of the named roles, or of all. The case must be a draft."""
    pod_sets = case.workload.pod_sets
    chosen = [pod_set for pod_set in pod_sets if names is None or pod_set.name in names]
    paths = {pod_set.written.path for pod_set in chosen if pod_set.written and pod_set.written.path}
    return _with_pod_sets(
        case,
        tuple(
            _edited(pod_set, change)
            if pod_set in chosen or (pod_set.written and pod_set.written.path in paths)
            else pod_set
            for pod_set in pod_sets
        ),
    )


def with_count(case: Case, name: str, count: int) -> Case:
    """The case must be a draft. A lower count leaves `completions` alone, so no work is lost."""

    def counted(pod_set: PodSet) -> PodSet:
        written = pod_set.written and replace(pod_set.written, count=count)
        if written and count < pod_set.missing:
            paths = (each for each in written.count_paths if not each.endswith(_COMPLETIONS))
            written = replace(written, count_paths=tuple(paths))
        return replace(pod_set, missing=count, written=written)

    return _with_pod_sets(
        case, tuple(counted(r) if r.name == name else r for r in case.workload.pod_sets)
    )


def counts_completions(template: PodSetTemplate) -> bool:
    return any(each.endswith(_COMPLETIONS) for each in template.count_paths)


def edit_top(case: Case, **fields: Any) -> Case:
    workload = case.workload
    top = replace(workload.top, **fields)
    family = tuple(top if each is workload.top else each for each in workload.family)
    return replace(case, workload=replace(workload, top=top, family=family))


def pointer(*tokens: str | int) -> str:
    """A JSON pointer."""
    return "".join("/" + str(each).replace("~", "~0").replace("/", "~1") for each in tokens)


def _edited(pod_set: PodSet, change: Change) -> PodSet:
    written = pod_set.written
    if written and written.shape:
        template = with_requests(change(written.shape))
        if template == written.shape and written.path:
            # What the cluster added to the pod, it would add again.
            return pod_set
        written = replace(written, shape=template)
    pod = replace(pod_set.pod, shape=with_requests(change(pod_set.pod.shape)))
    return replace(pod_set, pod=pod, written=written)


def _with_pod_sets(case: Case, pod_sets: tuple[PodSet, ...]) -> Case:
    return replace(case, workload=replace(case.workload, pod_sets=pod_sets))
