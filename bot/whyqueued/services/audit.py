"""Records who asked for, shared or filed what."""

import json
import threading
from datetime import UTC, datetime
from typing import TextIO


class Audit:
    """One JSON object a line. It names workloads, so it is kept apart from the server's log."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lock = threading.Lock()

    def record(
        self,
        action: str,
        *,
        user: str | None,
        channel: str | None = None,
        subject: str | None = None,
        **more: object,
    ) -> None:
        at = datetime.now(UTC).isoformat(timespec="milliseconds")
        entry = {"audit": 1, "time": at, "action": action, "user": user, "channel": channel}
        line = json.dumps(entry | {"subject": subject} | more, default=str)
        with self._lock:
            self._stream.write(line + "\n")
            self._stream.flush()
