"""The workloads in a user's own file, set in the cluster that they would be submitted to."""

import sys

from msgspec.structs import replace

from whyqueued.access.audience import EVERYTHING
from whyqueued.cli.session import Session
from whyqueued.diagnosis.simulation.changes import family_of, with_deleted
from whyqueued.diagnosis.simulation.drafts import draft_case
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.errors import UserError
from whyqueued.model.controllers import Controller
from whyqueued.model.pods import Pod
from whyqueued.model.snapshot import Snapshot
from whyqueued.render.phrases import plain


def only_snapshot(session: Session) -> Snapshot:
    snapshots, _ = session.explainer.snapshots(EVERYTHING)
    if len(snapshots) > 1:
        raise UserError("Several clusters are configured. Choose one with --cluster.")
    return snapshots[0]


def drafts_in(
    path: str, session: Session, namespace: str | None, user: str | None, *, replacing: bool = False
) -> list[Case]:
    """With `replacing`, workloads of the same names are taken to be deleted first."""
    snapshot = only_snapshot(session)
    # The API's types take a while to import, and a shape needs none.
    from whyqueued.kube.manifests import read_manifests

    records, skipped = read_manifests(path, namespace, session.home or "default")
    for each in skipped:
        print(plain(each.reason), file=sys.stderr)
    tops = [each for each in records if isinstance(each, Pod | Controller)]
    if user:
        key = next(iter(session.config.owner_labels), "owner")
        tops = [replace(top, annotations=top.annotations | {key: user}) for top in tops]
    for top in tops:
        if replacing and snapshot.resolve(top.ref):
            snapshot = with_deleted(snapshot, family_of(snapshot, top.ref))
    # Claims, groups and the like in the same file would be created with it.
    beside = [each for each in records if not isinstance(each, Pod | Controller)]
    snapshot = snapshot.apply(r for r in beside if not snapshot.get(type(r), r.key, r.namespace))
    cases = [draft_case(snapshot, top, session.config) for top in tops]
    if not (cases := [each for each in cases if each.workload.pod_sets or _is_unread(each)]):
        raise UserError(f"{path}: it holds no workload with a pod template that I know.")
    return cases


def _is_unread(case: Case) -> bool:
    """It is a workload, though none of its pods could be made out."""
    top = case.workload.top
    return isinstance(top, Controller) and not top.opaque
