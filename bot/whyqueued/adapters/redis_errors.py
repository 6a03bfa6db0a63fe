"""Turns a failure of Redis into a reason that an answer can give."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import RedisError

from whyqueued.errors import UserError


@contextmanager
def as_user_error() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise UserError(f"Redis failed ({type(error).__name__})") from None
