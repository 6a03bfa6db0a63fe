"""The `history` section: the bot's own samples."""

from whyqueued.config.section import Duration, Section, seconds


class HistoryConfig(Section, frozen=True, kw_only=True):
    interval: Duration = "1m"
    retention: Duration = "35d"

    def __post_init__(self) -> None:
        if not 1 <= seconds(self.interval) <= 3600:
            raise ValueError("`interval` must be between 1s and 1h")
        if not 86400 <= seconds(self.retention) <= 400 * 86400:
            raise ValueError("`retention` must be between 1d and 400d")
