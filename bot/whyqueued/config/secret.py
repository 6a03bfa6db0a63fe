"""Where a credential is kept. The configuration file never holds one."""

import os
from pathlib import Path

from whyqueued.config.section import Section
from whyqueued.errors import UserError


class Secret(Section, frozen=True, kw_only=True):
    """Written as `{env: NAME}` or `{file: PATH}`."""

    env: str | None = None
    file: str | None = None

    def __post_init__(self) -> None:
        if (self.env is None) == (self.file is None):
            raise ValueError("give exactly one of `env` and `file`")

    def read(self, key: str) -> str:
        """`key` names this setting in the error, such as `slack.bot_token`."""
        if self.file is None:
            source = f"the environment variable {self.env}"
            value = os.environ.get(self.env or "", "")
        else:
            source = f"the file {self.file}"
            try:
                value = Path(self.file).read_text(encoding="utf-8-sig")
            except (OSError, UnicodeError) as error:
                reason = getattr(error, "strerror", None) or "it is not UTF-8 text"
                raise UserError(f"{key}: cannot read {source}: {reason}.") from None
        if not value.strip():
            raise UserError(f"{key}: {source} is empty or not set.")
        return value.strip()
