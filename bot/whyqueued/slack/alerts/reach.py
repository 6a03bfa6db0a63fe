"""What each destination may see, asked once in a sweep."""

import logging

from whyqueued.access.audience import Audience
from whyqueued.errors import UserError
from whyqueued.services.alerts.records import Destination, Workload
from whyqueued.services.audiences import Audiences, Unverified

log = logging.getLogger(__name__)


def audience_of(audiences: Audiences, destination: Destination) -> Audience:
    """Empty if refused. Raises `Unverified` if that cannot be told now."""
    try:
        if destination.kind == "channel":
            return audiences.of_channel(destination.id)
        return audiences.of_user(destination.id)
    except Unverified:
        raise
    except UserError as refusal:
        if destination.kind == "channel":
            log.warning("no auto-posts in %s: %s", destination.id, refusal)
        return Audience()


class SlackReach:
    """Whoever cannot be looked up now is left for the next sweep."""

    def __init__(self, audiences: Audiences) -> None:
        self._audiences = audiences
        self._seen: dict[Destination, Audience] = {}
        self._users: dict[str, str | None] = {}

    def may_see(self, destination: Destination, workload: Workload) -> bool:
        if destination not in self._seen:
            try:
                self._seen[destination] = audience_of(self._audiences, destination)
            except Unverified:
                self._seen[destination] = Audience()
        return workload.seen_by(self._seen[destination])

    def user_of(self, owner: str) -> str | None:
        if owner not in self._users:
            try:
                self._users[owner] = self._audiences.user_of_owner(owner)
            except Unverified:
                self._users[owner] = None
        return self._users[owner]
