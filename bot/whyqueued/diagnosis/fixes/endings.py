"""The least work whose end lets this one start, and the least idle work that would."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from whyqueued.diagnosis.fixes.others import Others
from whyqueued.diagnosis.fixes.trial import Trial
from whyqueued.diagnosis.fixes.victims import (
    MOST_HOLDERS,
    MayEnd,
    holding_quota,
    holding_room,
)
from whyqueued.diagnosis.simulation.changes import with_deleted
from whyqueued.diagnosis.workloads.case import Case, Remedy
from whyqueued.diagnosis.workloads.identity import owner_of
from whyqueued.model.causes import Trait
from whyqueued.model.findings import Fact, Holder
from whyqueued.model.insights import Insights
from whyqueued.model.records import Ref

_MOST_ROUNDS = 5


class EndWork(Fact, frozen=True):
    holders: tuple[Holder, ...]
    yours: bool
    started: bool
    """Otherwise none of them runs: they only stand ahead, or hold quota."""


def endings(trial: Trial, insights: Insights, stuck_too: Collection[Ref]) -> Iterator[Trial]:
    """Work that is `stuck_too` will never finish, so is not worth waiting for."""
    if not Trait.PASSES.causes.issuperset(trial.causes) or any(
        f.never for f in trial.found.findings
    ):
        return
    others = Others(trial.case, insights)
    if insights.gpu_utilization:
        yield from _grow(trial, others, lambda ref: ref not in stuck_too and others.is_idle(ref))
    yield from _grow(trial, others, lambda ref: ref not in stuck_too)


def _grow(start: Trial, others: Others, eligible: MayEnd) -> Iterator[Trial]:
    """Ends what the blockers point at, round after round: quota first, then room."""
    ended: list[Ref] = []
    rounds: list[list[Ref]] = []
    trial = start

    def may_end(ref: Ref) -> bool:
        return ref != start.case.workload.ref and ref not in ended and eligible(ref)

    def ending(refs: Sequence[Ref]) -> Trial:
        return start.then(_remedy(start.case, others, refs))

    while not trial.starts:
        more = holding_quota(trial, may_end) or holding_room(trial, others, may_end)
        ended += more
        rounds.append(more)
        too_much = len(ended) > MOST_HOLDERS or len(rounds) > _MOST_ROUNDS
        if not more or too_much or start.budget.simulations <= 0:
            return
        trial = ending(ended)
    # What ended for room may have given back the quota too.
    for earlier in rounds[:-1]:
        rest = [ref for ref in ended if ref not in earlier]
        if start.budget.simulations > 0 and (fewer := ending(rest)).starts:
            ended, trial = rest, fewer
    yield trial


def _remedy(case: Case, others: Others, refs: Sequence[Ref]) -> Remedy:
    workload = case.workload
    holders = tuple(sorted(map(others.holder, refs), key=lambda each: (-each.gpus, each.ref)))
    owner = owner_of(case.policy, workload.top, workload.pods)
    yours = all(
        owner and (h.owner, h.ref.namespace) == (owner, workload.namespace) for h in holders
    )
    records = [record for ref in refs for record in others.family(ref)]
    under_way = all(each.ending for each in holders)
    return Remedy(
        fact=EndWork(holders, yours, started=any(map(others.placed, refs))),
        who="you" if yours or under_way else "admin",
        apply=lambda case: replace(case, snapshot=with_deleted(case.snapshot, records)),
        burden=1 if under_way else 4 if yours else 5 if all(map(others.is_idle, refs)) else 6,
    )
