"""Matches kube-scheduler's NodePorts plugin."""

from whyqueued.diagnosis.filters.check import Check
from whyqueued.diagnosis.ownership import top_owner
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.findings import Rejection
from whyqueued.model.pods import HostPort, Pod, is_daemon
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot


class PortTaken(Rejection, frozen=True):
    CAUSE = Cause.HOST_PORT_CONFLICT

    port: HostPort
    holder: Ref
    for_good: bool

    @property
    def verdict(self) -> Verdict:
        return Verdict.CHANGE_JOB if self.for_good else Verdict.WAIT


def host_ports(pod: Pod, snapshot: Snapshot) -> Check | None:
    ports = pod.shape.host_ports
    return snapshot.memo(("ports", ports), lambda: _check(ports, snapshot)) if ports else None


def _check(ports: tuple[HostPort, ...], snapshot: Snapshot) -> Check:
    rejected: dict[str, tuple[Rejection, ...]] = {}
    for holder in sorted(snapshot.pods("ports"), key=lambda pod: pod.name):
        for wanted in ports:
            if holder.node in snapshot.nodes and any(
                map(wanted.collides_with, holder.shape.host_ports)
            ):
                taken = PortTaken(wanted, top_owner(snapshot, holder).ref, is_daemon(holder))
                rejected[holder.node] = (*rejected.get(holder.node, ()), taken)
    return Check(rejected=rejected, room=lambda _: 1)
