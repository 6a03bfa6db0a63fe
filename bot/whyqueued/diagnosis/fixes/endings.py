"""The least work whose end lets this one start: dead work first, then its owner's, then idle."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import groupby

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.others import Others
from whyqueued.diagnosis.fixes.trial import MOST_RIVALS, Trial
from whyqueued.diagnosis.fixes.victims import MOST_HOLDERS, MayEnd, holding_quota, holding_room
from whyqueued.diagnosis.simulation.changes import family_of, with_deleted
from whyqueued.diagnosis.stages.room import NoRoom
from whyqueued.diagnosis.workloads import kubectl
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.holders import sized_in
from whyqueued.model.causes import Trait
from whyqueued.model.findings import Fact, Holder
from whyqueued.model.insights import Insights
from whyqueued.model.records import Ref

_MOST_ROUNDS = 5
_BY_FORCE = ("--force", "--grace-period=0")


class EndWork(Fact, frozen=True):
    holders: tuple[Holder, ...]
    yours: bool
    started: bool
    """Otherwise none of them runs: they only stand ahead, or hold quota."""
    gpus: int = 0
    dead: bool = False
    """Each has finished and left pods behind, or none of its pods can run."""
    under_way: bool = False
    """All are being deleted already, and will soon be gone."""
    overdue: bool = False
    """All are being deleted already, and should have been gone long ago."""


def endings(trial: Trial, insights: Insights, stuck_too: Collection[Ref]) -> Iterator[Trial]:
    """Work that is `stuck_too` will never finish, so is not worth waiting for."""
    if any(each.never or not each.cause.has(Trait.PASSES) for each in trial.found.findings):
        return
    others = Others((trial.origin or trial).case, insights)
    preferred = [others.is_dead]
    preferred += [others.is_yours] if others.asker else []
    preferred += [others.is_idle] if insights.gpu_utilization else []
    for eligible in (*preferred, lambda _: True):
        yield from _grow(trial, others, eligible, stuck_too)


def _grow(
    start: Trial, others: Others, eligible: MayEnd, spared: Collection[Ref]
) -> Iterator[Trial]:
    """Ends what the blockers point at, round after round: quota, then room, then rivals' room."""
    ended: list[Ref] = []
    rounds: list[list[Ref]] = []
    passed = {start.case.workload.ref, *spared, *(start.origin.turn.ahead if start.origin else ())}
    trial, most_rounds = start, _MOST_ROUNDS

    def may_end(ref: Ref) -> bool:
        return ref not in passed and ref not in ended and eligible(ref)

    def ending(refs: Sequence[Ref]) -> Trial:
        return start.then(_remedy(others, refs, _short_resource(start)))

    while trial is start or not trial.starts:
        if trial is not start and trial.contested:
            if most_rounds == _MOST_ROUNDS:
                yield trial
                most_rounds += trial.turn.competitors
            if not 0 < trial.turn.competitors <= MOST_RIVALS:
                return
            # Work that took the room in the simulation is only waiting in the cluster.
            passed.update(ref for ref in trial.turn.ahead if not others.placed(ref))
            trial = trial.after_rivals
        more = holding_quota(trial, may_end) or holding_room(trial, others, may_end)
        ended += more
        rounds.append(more)
        too_much = len(ended) > MOST_HOLDERS or len(rounds) > most_rounds
        if not more or too_much or start.session.simulations <= 0:
            return
        trial = ending(ended)
    # What ended for room may have given back the quota too.
    for earlier in rounds[:-1]:
        rest = [ref for ref in ended if ref not in earlier]
        if start.session.simulations > 0 and (fewer := ending(rest)).starts:
            ended, trial = rest, fewer
    yield trial


def _in_order_of_deletion(others: Others, refs: Sequence[Ref]) -> list[Ref]:
    """Those that wait go first, the last in line first, or they would take what the rest free."""

    def turn(ref: Ref) -> tuple[bool, str, float]:
        return bool(others.placed(ref)), ref.namespace, -(others.family(ref)[0].created or 0)

    return sorted(refs, key=turn)


def _short_resource(trial: Trial) -> str | None:
    return next((each.free.resource for each in trial.facts(NoRoom)), None)


def _remedy(others: Others, refs: Sequence[Ref], short: str | None) -> Remedy:
    holders = tuple(sorted(map(others.holder, refs), key=lambda each: (-each.gpus, each.ref)))
    if short:
        held = (sum(pod.held.get(short, 0) for pod in others.placed(h.ref)) for h in holders)
        holders = tuple(
            sized_in(short, n, h) if n else h for h, n in zip(holders, held, strict=True)
        )
    ending = all(each.ending for each in holders)
    overdue = ending and all(map(others.is_overdue, refs))
    fact = EndWork(
        holders,
        yours=all(map(others.is_yours, refs)),
        started=any(map(others.placed, refs)),
        gpus=sum(each.gpus for each in holders),
        dead=not ending and all(map(others.is_dead, refs)),
        under_way=ending and not overdue,
        overdue=overdue,
    )
    records = [record for ref in refs for record in others.family(ref)]
    targets = tuple(each.ref for each in holders)
    in_order = _in_order_of_deletion(others, targets)

    def apply(case: Case) -> Case:
        return replace(case, snapshot=with_deleted(case.snapshot, records))

    return Remedy(
        fact=fact,
        who="you" if fact.yours or fact.under_way else "admin",
        apply=apply,
        one_by_one=tuple(partial(_without, ref) for ref in in_order),
        burden=_burden(fact, idle=all(map(others.is_idle, refs))),
        kind="stop",
        targets=targets,
        commands=tuple(
            command
            for _, together in groupby(in_order, key=lambda ref: bool(others.placed(ref)))
            for command in kubectl.delete(together, *(_BY_FORCE if overdue else ()))
        ),
    )


def _without(ref: Ref, case: Case) -> Case:
    return replace(case, snapshot=with_deleted(case.snapshot, family_of(case.snapshot, ref)))


def _burden(fact: EndWork, *, idle: bool) -> int:
    if fact.under_way or fact.overdue or fact.dead:
        return 1
    # Stopping many jobs is worse than stopping one, whoever owns them.
    return (4 if fact.yours else 5 if idle else 6) + (len(fact.holders) > 2)
