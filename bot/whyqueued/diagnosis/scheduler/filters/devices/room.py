"""How many copies of a pod one node's devices can serve."""

from collections.abc import Sequence

from whyqueued.diagnosis.scheduler.filters.check import UNLIMITED
from whyqueued.diagnosis.scheduler.filters.devices.allocation import (
    Plan,
    Profile,
    Search,
    Stopped,
    Supply,
)


def copies(plan: Plan, supply: Supply) -> tuple[int, bool]:
    """The count, and whether it is exact. At least one copy is known to fit."""
    wants = [(n, want) for n, want in enumerate(plan.wants) if want.own and not want.option.admin]
    if not wants:
        return UNLIMITED, True
    if _order_cannot_matter(plan, supply.devices):
        try:
            count, left = 0, supply
            while picks := Search(plan, left).run():
                count, left = count + 1, left.without(n for _, used in picks for n in used)
            return count, True
        except Stopped:
            pass
    free = [supply.devices[n] for n in supply.free()]
    by_request: dict[int, int] = {}
    for index, want in wants:
        matching = sum(
            each.selected[index] is not False and not each.untolerated[index] for each in free
        )
        most = matching // want.option.count if want.option.count else min(matching, 1)
        by_request[want.request] = by_request.get(want.request, 0) + most
    return min(by_request.values()), False


def _order_cannot_matter(plan: Plan, devices: Sequence[Profile]) -> bool:
    """No device is wanted by two requests, and no request has a choice."""
    wants = plan.wants
    if len({want.request for want in wants}) < len(wants):
        return False
    if any(not want.own or want.option.admin or len(want.constraints) > 1 for want in wants):
        return False
    wanted = [(each, sum(outcome is not False for outcome in each.selected)) for each in devices]
    return all(count <= (not each.unmodelled) for each, count in wanted)
