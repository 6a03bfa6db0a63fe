"""One HTTP call to a ticket system, with each failure sorted by what to do about it."""

import time
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import msgspec
import requests
from urllib3.exceptions import MaxRetryError

from whyqueued.adapters.tickets.base import Refused, Unavailable
from whyqueued.config.section import seconds
from whyqueued.config.tickets import TicketsConfig

T = TypeVar("T")

_LONGEST_PAUSE = 3600.0
_DEFAULT_PAUSE = 60.0
_QUOTED_CHARACTERS = 300


class BadCredentials(Unavailable):
    """Temporary, since an operator can replace them while the request is kept."""


class MissingScope(BadCredentials):
    """The token is valid, and may not do this."""


class Api:
    def __init__(self, title: str, url: str, config: TicketsConfig) -> None:
        self._title = title
        self._url = url
        self._config = config

    def read(self, shape: type[T], method: str, path: str, **options: Any) -> T:
        response = self.send(method, path, **options)
        try:
            return msgspec.json.decode(response.content, type=shape)
        except (msgspec.DecodeError, RecursionError):
            reason = f"{self._title} sent an answer that is not its API's; check tickets.url."
            raise Unavailable(reason, unsure=True) from None

    def send(
        self, method: str, path: str, *, headers: dict[str, str], **options: Any
    ) -> requests.Response:
        try:
            response = requests.request(
                method,
                self._url.rstrip("/") + path if path else self._url,
                headers={"Accept": "application/json", "User-Agent": "whyqueued", **headers},
                # Otherwise a ~/.netrc entry would replace the Authorization header.
                auth=lambda request: request,
                timeout=seconds(self._config.timeout),
                verify=self._config.ca_file or True,
                # A followed redirect turns POST into GET, which would look like success.
                allow_redirects=False,
                **options,
            )
        except (OSError, UnicodeError) as error:
            # The error's own text is left out: it can quote the URL or a header.
            never_connected = bool(error.args) and isinstance(error.args[0], MaxRetryError)
            what = "cannot be reached" if never_connected else "did not answer"
            reason = f"{self._title} {what} ({type(error).__name__})."
            raise Unavailable(reason, unsure=not never_connected) from None
        # A write that succeeded has been done, whoever Jira took us for.
        if _taken_as_anonymous(response) and (method == "GET" or 400 <= response.status_code < 500):
            raise self._bad_credentials()
        if response.status_code >= 300:
            raise self._failure(response)
        return response

    def _failure(self, response: requests.Response) -> Refused | Unavailable:
        status = response.status_code
        pause = _pause_asked_for(response)
        if status == 429 or (status == 403 and (pause or "rate limit" in response.text)):
            reason = f"{self._title} is limiting requests."
            return Unavailable(reason, retry_after=pause or _DEFAULT_PAUSE)
        if status >= 500 or status in (408, 409):
            reason = f"{self._title} answered HTTP {status}."
            return Unavailable(reason, unsure=True, retry_after=pause)
        if status == 401 and "scope does not match" in response.text:
            return MissingScope(
                f"{self._title} says that the token in tickets.secret lacks a scope."
            )
        if status == 401:
            return self._bad_credentials()
        if status < 400:
            return Refused(f"{self._title} redirects (HTTP {status}); check tickets.url.")
        said = " ".join(response.text[:_QUOTED_CHARACTERS].replace("`", "'").split())
        return Refused(f"{self._title} refused with HTTP {status}: `{said or 'no reason'}`.")

    def _bad_credentials(self) -> BadCredentials:
        return BadCredentials(f"{self._title} rejects the credentials in tickets.secret.")


def _taken_as_anonymous(response: requests.Response) -> bool:
    """Jira serves an expired token as an anonymous visitor: a 400, a 404, or an empty search."""
    reason = response.headers.get("X-Seraph-LoginReason", "")
    return "AUTHENTICATED_FAILED" in reason or "AUTHENTICATION_DENIED" in reason


def _pause_asked_for(response: requests.Response) -> float:
    headers = response.headers
    try:
        if after := headers.get("Retry-After"):
            pause = int(after) if after.isdigit() else _until(after)
        elif headers.get("X-RateLimit-Remaining") == "0":
            pause = int(headers.get("X-RateLimit-Reset", "")) - time.time()
        else:
            return 0
    except ValueError:
        return _DEFAULT_PAUSE
    return min(max(pause, 1), _LONGEST_PAUSE)


def _until(http_date: str) -> float:
    return parsedate_to_datetime(http_date).timestamp() - time.time()
