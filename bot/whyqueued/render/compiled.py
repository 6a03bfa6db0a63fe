"""Keeps compiled templates between runs: compiling is a third of a short command's time."""

import zlib
from contextlib import suppress
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket


class _Cache(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: Bucket) -> None:
        # A full or read-only disk only makes the next run slower.
        with suppress(OSError):
            super().dump_bytecode(bucket)


def compiled_templates(environment: str) -> jinja2.BytecodeCache | None:
    """In a temporary folder that only this user can read, or nowhere if there can be none.

    Jinja notices a changed template, but not changed options or filters, which it compiles in.
    So each environment, and each version of the code beside this file, has files of its own.
    """
    code = sorted((each.name, each.stat().st_mtime) for each in Path(__file__).parent.glob("*.py"))
    version = zlib.crc32(repr((jinja2.__version__, code)).encode())
    try:
        return _Cache(pattern=f"whyqueued-{environment}-{version:x}-%s")
    except (OSError, RuntimeError):
        return None
