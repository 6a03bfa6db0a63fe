"""The ticket systems, by the name that `tickets.system` gives them."""

import re

from whyqueued.adapters.tickets import github, jira, webhook, zendesk
from whyqueued.adapters.tickets.base import TicketSystem
from whyqueued.config.tickets import TicketsConfig
from whyqueued.errors import UserError

SYSTEMS: dict[str, type[TicketSystem]] = {
    "github": github.GitHub,
    "jira-cloud": jira.JiraCloud,
    "jira-data-center": jira.JiraDataCenter,
    "webhook": webhook.Webhook,
    "zendesk": zendesk.Zendesk,
}


def connect(config: TicketsConfig) -> TicketSystem | None:
    """Check the settings, without calling the system."""
    if config.system is None:
        return None
    system = SYSTEMS.get(re.sub(r"[\s_]+", "-", config.system.strip().lower()))
    if system is None:
        raise UserError(f"tickets.system is {config.system!r}; choose from {', '.join(SYSTEMS)}.")
    return system(config)
