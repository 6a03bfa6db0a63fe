"""The `history` section: the bot's own samples, and its ledger of jobs."""

from typing import Annotated

import msgspec

from whyqueued.config.section import Duration, Section, seconds


class HistoryConfig(Section, frozen=True, kw_only=True):
    interval: Duration = "1m"
    retention: Duration = "35d"
    job_retention: Duration = "90d"
    max_jobs: Annotated[int, msgspec.Meta(ge=1000)] = 250_000
    """Finished jobs kept for each cluster. Past this, the oldest days go."""

    def __post_init__(self) -> None:
        if not 1 <= seconds(self.interval) <= 3600:
            raise ValueError("`interval` must be between 1s and 1h")
        for name in ("retention", "job_retention"):
            if not 86400 <= seconds(getattr(self, name)) <= 400 * 86400:
                raise ValueError(f"`{name}` must be between 1d and 400d")
