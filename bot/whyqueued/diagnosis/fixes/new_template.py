"""Lets a corrected template take effect."""

from collections.abc import Iterator

from msgspec.structs import replace

from whyqueued.diagnosis.case import Case, Remedy
from whyqueued.diagnosis.fixes.simulation import without
from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.outdated import outdated_pod
from whyqueued.diagnosis.work import Role, from_template
from whyqueued.model.findings import Fact
from whyqueued.model.records import Ref


class ReplacePod(Fact, frozen=True):
    pod: Ref


def new_template(trial: Trial) -> Iterator[Trial]:
    outdated = outdated_pod(trial.case.work)
    if outdated is None:
        return

    def renewed(case: Case, role: Role) -> Role:
        made = role.written and from_template(case.snapshot, case.work.namespace, role.written)
        waiting = tuple(pod for pod in role.waiting if pod.ref != outdated.pod)
        if made is None or waiting == role.waiting:
            return role
        return replace(role, pod=made, waiting=waiting, missing=role.missing + 1)

    def apply(case: Case) -> Case:
        gone = [pod for pod in case.work.pods if pod.ref == outdated.pod]
        work = replace(case.work, roles=tuple(renewed(case, role) for role in case.work.roles))
        return replace(case, snapshot=without(case.snapshot, gone), work=work)

    yield trial.then(Remedy(fact=ReplacePod(outdated.pod), who="you", apply=apply))
