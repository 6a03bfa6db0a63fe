"""The `proportion` plugin's split of one resource among queues. No object records it."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple


class Claim(NamedTuple):
    weight: int
    wanted: int
    """Its pods' requests, pending ones included, up to its ceiling."""
    guarantee: int = 0


def shares(total: int, claims: Mapping[str, Claim]) -> dict[str, int]:
    """Split by weight, cap, raise to the guarantee, and split again what is left."""
    given = dict.fromkeys(claims, Fraction(0))
    hungry = dict(claims)
    left = Fraction(total)
    while hungry:
        weights = sum(each.weight for each in hungry.values())
        for name, claim in hungry.items():
            offered = given[name] + left * claim.weight / weights
            given[name] = max(min(offered, Fraction(claim.wanted)), Fraction(claim.guarantee))
        left = total - sum(given.values(), Fraction(0))
        if left <= 0:
            break
        hungry = {name: claim for name, claim in hungry.items() if given[name] < claim.wanted}
    return {name: int(share) for name, share in given.items()}
