"""Picks a bounded number of jobs around each live one, in some order of all jobs."""

from typing import NamedTuple

import numpy as np

from whyqueued.diagnosis.outlook.forecast.survival import Floats, Ints

_LIVE_PER_FINISHED = 1 / 2
_MOST_SKIPPED = 400
"""Far examples are thinned out, so that one large sweep does not hide all that came before it."""


class Neighbors(NamedTuple):
    """Each has a row for every job whose neighbors they are."""

    rows: Ints
    places_apart: Ints
    stands_for: Ints
    """Itself and those skipped around it. Zero where there is no such neighbor."""


def neighbors(order: Ints, live: Ints, least: Floats, ran: Floats, most: int) -> Neighbors:
    """`most` finished jobs that `ran` about `least` or more, and some earlier ones of `live`.

    `least` has a falling value for each of `live`, which is zero for one that waits. `ran` is
    negative for a job that has not finished.
    """
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    ran, by_place = ran[order], np.argsort(place[live])
    most_live, blocks = int(most * _LIVE_PER_FINISHED), []
    # Jobs of about one age share their candidates.
    stages = np.flatnonzero(np.diff(np.log2(least + 1e-9) // 1)) + 1
    for turns in np.split(np.arange(len(live)), stages):
        own, shortest = place[live[turns]], least[turns[-1]]
        earlier = place[live[by_place[by_place <= turns[-1]]]]
        both = (
            _nearest(np.flatnonzero(ran > shortest), own, most, _MOST_SKIPPED, both_sides=True),
            # A waiting job learns only from those before it.
            _nearest(earlier, own, most_live, 0, both_sides=bool(shortest)),
        )
        blocks.append([np.hstack(each) for each in zip(*both, strict=True)])
    places, apart, stands_for = (np.vstack(each) for each in zip(*blocks, strict=True))
    return Neighbors(order[places], apart, stands_for)


def _nearest(among: Ints, places: Ints, count: int, skipped: int, both_sides: bool) -> Neighbors:
    """`count` of `among` around each place: the nearest all, and then ever fewer."""
    number = np.arange(count + 1)
    bounds = number + (skipped * (number / count) ** 4).astype(np.int64)
    rank = (bounds[:-1] + bounds[1:] - 1) // 2
    before = np.searchsorted(among, places)[:, None]
    after = (len(among) - before) * both_sides
    # The two sides take turns until one has no more.
    pairs = np.minimum(before, after)
    in_turn = rank < 2 * pairs
    apart = np.where(in_turn, rank // 2, rank - pairs) + 1
    later = np.where(in_turn, number[:-1] % 2 == 1, after > before)
    rows = np.append(among, 0).take(before + np.where(later, apart - 1, -apart), mode="clip")
    return Neighbors(rows, apart, np.diff(bounds) * (rank < before + after))
