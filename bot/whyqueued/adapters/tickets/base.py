"""What a ticket system is given, what it must do, and how it may fail."""

from abc import ABC, abstractmethod
from typing import ClassVar

import msgspec

from whyqueued.config.tickets import TicketsConfig
from whyqueued.errors import UserError


class Draft(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that leaves Slack. It never changes between attempts."""

    key: str
    """Unique to this request, and safe as a label. A lost ticket is found again by it."""
    created: float
    title: str
    body: str
    """Markdown, with untrusted text in code spans or fences."""
    filename: str
    bundle: bytes


class Ticket(msgspec.Struct, frozen=True):
    id: str
    url: str | None = None


class Comment(msgspec.Struct, frozen=True, kw_only=True):
    key: str
    """Letters and digits, which every markup keeps. A lost comment is found again by it."""
    created: float
    event: str
    """`cause_changed`, or how the wait ended: `started`, `exited`, `finished` or `deleted`."""
    body: str
    """Markdown, short enough for every system."""

    @property
    def with_key(self) -> str:
        return f"{self.body}\n\nwhyqueued update `{self.key}`"


class Refused(UserError):
    """Sending the same thing again would not help."""


class Unavailable(UserError):
    """Worth trying again. `unsure` means that the system may have acted on the request."""

    def __init__(self, reason: str, *, unsure: bool = False, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.unsure = unsure
        self.retry_after = retry_after


class TicketSystem(ABC):
    title: ClassVar[str]
    takes_zip: ClassVar[bool] = True
    repeats_safely: ClassVar[bool] = False
    """Whether it ignores a request that it has already seen, so that no wait is needed."""
    repeats_comments_safely: ClassVar[bool] = False

    def __init__(self, config: TicketsConfig) -> None:
        self.config = config

    def upload(self, draft: Draft) -> str | None:
        """Send the bundle ahead of the ticket, where that is the order; return its receipt."""
        return None

    @abstractmethod
    def create(self, draft: Draft, receipt: str | None) -> Ticket: ...

    @abstractmethod
    def find(self, draft: Draft) -> Ticket | None:
        """The ticket that an earlier attempt made, if the system shows it yet."""

    def attach(self, draft: Draft, ticket: Ticket, receipt: str | None) -> bool:
        """Add the bundle unless it is there already; return whether the ticket now has it."""
        return receipt is not None

    @abstractmethod
    def can_comment_on(self, ticket: Ticket) -> bool:
        """False for one filed under other settings: its number may be another ticket's here."""

    @abstractmethod
    def comment(self, ticket: Ticket, ticket_key: str, comment: Comment) -> None:
        """`ticket_key` is the key of the draft that the ticket was filed from."""

    @abstractmethod
    def has_comment(self, ticket: Ticket, comment: Comment) -> bool:
        """Whether an earlier attempt arrived."""

    @abstractmethod
    def check(self) -> None:
        """Raise a `UserError` if filing is bound to fail. Files nothing."""

    def need(self, key: str) -> str:
        value: str | None = getattr(self.config, key)
        if not value:
            raise UserError(f"tickets.{key} is needed for {self.title}.")
        return value

    def secret(self) -> str:
        # Read on every use, so that a rotated file takes effect.
        try:
            return self.config.secret.read("tickets.secret")
        except UserError as error:
            raise Unavailable(str(error)) from None
