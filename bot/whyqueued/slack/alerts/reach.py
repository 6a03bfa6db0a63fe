"""Who each owner is and what each destination may see, asked of Slack as seldom as can be."""

import logging
from collections.abc import Callable
from typing import TypeVar

from whyqueued.access.audience import Audience
from whyqueued.errors import UserError
from whyqueued.services.alerts.records import Destination, Workload
from whyqueued.services.alerts.store import Store
from whyqueued.services.audiences import Audiences, Unverified

log = logging.getLogger(__name__)

T = TypeVar("T")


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
    """Lasts one sweep. Once Slack fails a look-up, the rest of its sort wait for the next."""

    def __init__(self, audiences: Audiences, store: Store) -> None:
        self._audiences, self._store = audiences, store
        self._seen: dict[Destination, Audience | None] = {}
        self._users: dict[str, str | None] = {}
        self._failing: set[str] = set()

    def may_see(self, destination: Destination, workload: Workload) -> bool:
        if destination not in self._seen:
            self._seen[destination] = self._ask(
                destination.kind, lambda: audience_of(self._audiences, destination)
            )
        return workload.seen_by(self._seen[destination] or Audience())

    def user_of(self, owner: str) -> str | None:
        if owner not in self._users:
            self._users[owner] = self._store.remembered_user(
                owner,
                lambda: self._ask("owner", lambda: self._audiences.user_of_owner(owner) or ""),
            )
        return self._users[owner] or None

    def _ask(self, sort: str, look_up: Callable[[], T]) -> T | None:
        if sort in self._failing:
            return None
        try:
            return look_up()
        except Unverified as failure:
            log.warning("auto-posts are delayed: %s", failure)
            if not self._audiences.unreviewed:  # That concerns only some of the people.
                self._failing.add(sort)
            return None
