"""The `history` section: the bot's own samples, and the note to idle holders."""

from whyqueued.config.section import Duration, Section, seconds


class HistoryConfig(Section, frozen=True, kw_only=True):
    interval: Duration = "1m"
    retention: Duration = "35d"
    notify_idle: bool = False
    """Send the holder of idle GPUs one private note when others wait for that pool."""

    def __post_init__(self) -> None:
        if seconds(self.interval) < 1 or 3600 % seconds(self.interval):
            raise ValueError("`interval` must divide an hour, such as 30s, 1m or 5m")
        if not 86400 <= seconds(self.retention) <= 400 * 86400:
            raise ValueError("`retention` must be between 1d and 400d")
