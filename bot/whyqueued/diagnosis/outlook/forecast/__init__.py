"""When waiting work will start, from many simulated futures of the whole line.

Its modules import numpy, which takes a tenth of a second, so this one imports none of them.
"""

from collections.abc import Sequence

from whyqueued.model.history import HISTORY_FOR_FORECASTS, JobRecord


def relevant(history: Sequence[JobRecord], now: float) -> list[JobRecord]:
    """The records that a forecast made at `now` looks at, oldest first."""
    earlier = [each for each in history if each.submitted <= now]
    return sorted(earlier, key=lambda each: each.submitted)[-HISTORY_FOR_FORECASTS:]
