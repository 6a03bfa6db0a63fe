"""Matches kube-scheduler's NodePorts plugin."""

from whyqueued.diagnosis.scheduler.filters.check import Check
from whyqueued.diagnosis.scheduler.filters.topology import are_replicas
from whyqueued.diagnosis.workloads.ownership import top_owner
from whyqueued.model.caches import cached_on_snapshot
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
    own_replica: bool = False

    @property
    def verdict(self) -> Verdict:
        return Verdict.CHANGE_JOB if self.for_good or self.own_replica else Verdict.WAIT


def host_ports(pod: Pod, snapshot: Snapshot) -> Check | None:
    ports = pod.shape.host_ports
    if not ports:
        return None
    rejected: dict[str, tuple[Rejection, ...]] = {}
    for port, holder in _collisions(snapshot, ports):
        workload = top_owner(snapshot, holder).ref
        taken = PortTaken(port, workload, is_daemon(holder), are_replicas(pod, holder))
        rejected[holder.node] = (*rejected.get(holder.node, ()), taken)
    return Check(rejected=rejected, room=lambda _: 1)


@cached_on_snapshot
def _collisions(snapshot: Snapshot, ports: tuple[HostPort, ...]) -> list[tuple[HostPort, Pod]]:
    numbers = {each.port for each in ports}
    found = [
        (wanted, holder)
        for holder in snapshot.pods("ports")
        for held in holder.shape.host_ports
        if held.port in numbers and holder.node in snapshot.nodes
        for wanted in ports
        if wanted.collides_with(held)
    ]
    return sorted(found, key=lambda each: each[1].name)
