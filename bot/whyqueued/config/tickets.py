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
    api_url: str | None = None
    """For a scoped Jira Cloud token: https://api.atlassian.com/ex/jira/CLOUD_ID."""
    comments_url: str | None = None
    """Where the webhook sends comments. Without it, it sends none."""
    comments: bool = True
    """Comment on a ticket when the cause changes and when the wait ends."""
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
        for key in ("url", "api_url", "comments_url"):
            url = getattr(self, key)
            if url is not None and not re.fullmatch(r"https?://[^/\s]+\S*", url):
                raise ValueError(f"`{key}` must be an address such as https://example.com")
            if url and "@" in urlsplit(url).netloc:
                raise ValueError(f"take the credentials out of `{key}`; name them under `secret`")
        if self.system is None and (self.url or self.project):
            raise ValueError("`system` is missing, so no ticket would be filed")
        if not seconds(self.timeout) or not seconds(self.retry_after):
            raise ValueError("`timeout` and `retry_after` must be longer than zero")
