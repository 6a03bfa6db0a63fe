"""One JSON object a line, holding nothing that a tenant wrote."""

import json
import logging
import re
import traceback
from datetime import UTC, datetime
from pathlib import Path

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_OPENING_WORDS = re.compile(r"[A-Za-z_ .-]*")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
        }
        if record.name.startswith("whyqueued"):
            entry["message"] = record.getMessage()
            entry |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
        else:
            # Libraries go on to quote whole payloads and URLs.
            opening = _OPENING_WORDS.match(str(record.msg))
            entry["message"] = opening[0].strip() if opening else ""
            entry["at"] = f"{record.filename}:{record.lineno}"
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's text may quote the object that caused it; its frames cannot.
            entry["error"] = type(error).__name__
            entry["frames"] = [
                f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno} {frame.name}"
                for frame in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps(entry, default=str)


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("whyqueued").setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    logging.captureWarnings(True)
