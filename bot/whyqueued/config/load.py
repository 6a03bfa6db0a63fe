"""Reads the configuration file."""

import json
import re
from pathlib import Path

import msgspec

from whyqueued.config.root import Config
from whyqueued.errors import UserError

_MANUAL = "docs/reference/configuration.md"


def load_config(path: str | Path | None) -> Config:
    """Without a path, the defaults."""
    if path is None:
        return Config()
    from whyqueued.config.spelling import respell
    from whyqueued.config.yaml_text import load_documents

    try:
        data = Path(path).expanduser().read_bytes()
        documents = [
            each for each in load_documents(data.decode(json.detect_encoding(data))) if each
        ]
        if len(documents) > 1:
            raise ValueError("it holds several YAML documents, and must hold one.")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
    try:
        settings = respell(documents[0] if documents else {}, msgspec.inspect.type_info(Config))
        return msgspec.convert(settings, Config, strict=False)
    except (msgspec.ValidationError, ValueError) as error:
        raise UserError(f"{path}: {_plain(str(error))}. See {_MANUAL}.") from None


def _plain(message: str) -> str:
    message = message.replace("Object missing required field", "missing key")
    message = re.sub(
        r"Expected `str` matching regex .*smhdw.*'", "expected a time like 30m", message
    )
    message = re.sub(
        r"Expected `object( \| null)?`, got `str`(?=.*(token|secret|password)`)",
        "a credential is never written here: give {env: NAME} or {file: PATH}",
        message,
    )
    message = message.replace("Expected `str`, got `int`", "expected text, or a time like 30m,")
    return message.replace(" - at `$.", " at `")
