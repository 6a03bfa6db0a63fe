"""Applies changes to pool policy and to access without a restart."""

import logging
from collections.abc import Callable
from pathlib import Path

import msgspec

from whyqueued.config.load import load_config
from whyqueued.config.policy import Policy
from whyqueued.config.root import Config
from whyqueued.errors import UserError

log = logging.getLogger(__name__)


class ConfigReloader:
    """Compares contents, since a mounted ConfigMap changes by swapping a link."""

    def __init__(self, path: str, config: Config, apply: Callable[[Config], None]) -> None:
        self._path, self._config, self._apply = Path(path).expanduser(), config, apply
        self._seen: bytes | None = None

    def check(self) -> None:
        try:
            content = self._path.read_bytes()
            # An editor empties a file before it writes it.
            if content == self._seen or not content.strip():
                return
            self._seen = content
            loaded = load_config(self._path)
        except (OSError, UserError) as error:
            log.error("keeping the previous configuration: %s", error)
            return
        applied = {name: getattr(loaded, name) for name in (*Policy.__struct_fields__, "access")}
        changed = msgspec.structs.replace(self._config, **applied)
        if changed != loaded:
            log.warning("a setting changed that is read only at start-up: restart to apply it")
        if changed != self._config:
            self._config = changed
            self._apply(changed)
            log.info("pool policy and access reloaded")
