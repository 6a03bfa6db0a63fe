"""The short things that the bot says about itself."""

import logging

from whyqueued.errors import UserError
from whyqueued.render.macros import Macros

log = logging.getLogger(__name__)

_PATH = "slack/notices.j2"


class _Notices:
    """One for the process, like the log: a refusal can arise anywhere."""

    def __init__(self) -> None:
        self._ours = self._theirs = Macros(_PATH)

    def override_from(self, templates: str | None) -> None:
        self._theirs = Macros(_PATH, templates)

    def __call__(self, name: str, /, **values: object) -> str:
        try:
            return self._theirs(name, **values)
        except UserError as mistake:
            # Failures are told in these words, so they must not fail themselves.
            log.error("%s", mistake)
            return self._ours(name, **values)


say = _Notices()
