"""The `tickets` section: where the Ticket button files."""

import re
from typing import Any
from urllib.parse import urlsplit

from whyqueued.config.secret import Secret
from whyqueued.config.section import Duration, Section, seconds


class TicketsConfig(Section, frozen=True, kw_only=True):
    system: str | None = None
    """A name from `adapters.tickets.systems`. Without one, the click gives text to paste."""
    url: str | None = None
    project: str | None = None
    """A Jira project key, or GitHub's `owner/repository`."""
    account: str | None = None
    """The email of a Jira Cloud user, or a Zendesk OAuth client ID."""
    secret: Secret = Secret(env="WHYQUEUED_TICKETS_SECRET")
    ca_file: str | None = None
    issue_type: str = "Task"
    labels: tuple[str, ...] = ()
    fields: dict[str, Any] = {}
    """Sent with every ticket as written, for fields that the project requires."""
    timeout: Duration = "20s"
    search_lag: Duration = "5m"
    """How long a ticket may exist before the system's search finds it."""
    retry_after: Duration = "30s"

    def __post_init__(self) -> None:
        if self.url is not None and not re.fullmatch(r"https?://[^/\s]+\S*", self.url):
            raise ValueError("`url` must be an address such as https://example.com")
        if self.url and "@" in urlsplit(self.url).netloc:
            raise ValueError("take the credentials out of `url` and name them under `secret`")
        if self.system is None and (self.url or self.project):
            raise ValueError("`system` is missing, so no ticket would be filed")
        if not seconds(self.timeout) or not seconds(self.retry_after):
            raise ValueError("`timeout` and `retry_after` must be longer than zero")
