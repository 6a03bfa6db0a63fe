"""Who a Slack user is: their names on workloads, and their name in Kubernetes."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from whyqueued.config.access import AccessConfig, Person
from whyqueued.errors import UserError
from whyqueued.services.notices import say

# A label cannot hold an @, so people write their address in these ways.
_FOR_AT = ("@", "-at-", "_at_", "-", "_", ".")


class Member(NamedTuple):
    id: str
    email: str | None
    full: bool
    """Neither a guest nor from another organisation."""


class Identity(NamedTuple):
    username: str
    groups: tuple[str, ...]


class Directory(Protocol):
    def member(self, user: str) -> Member | None: ...
    def user_with_email(self, email: str) -> str | None: ...
    def channels_of(self, user: str) -> Iterable[str]: ...
    def has_outsiders(self, channel: str) -> bool | None:
        """None when the bot cannot see the channel."""


def owner_names(config: AccessConfig, member: Member) -> frozenset[str]:
    names = {member.id, *_listed(config, member).owners}
    if member.email:
        names |= {member.email.replace("@", at) for at in _FOR_AT}
        names.add(member.email.partition("@")[0])
    return frozenset(name.lower() for name in names)


def address_of(config: AccessConfig, owner: str) -> str | None:
    """The Slack user ID or the email that an owner label stands for."""
    owner = owner.lower()
    for key, person in config.people.items():
        if owner in map(str.lower, person.owners):
            return key
    if "@" in owner:
        return owner
    if config.email_domain is None:
        return None
    domain = config.email_domain.lower()
    endings = (at + domain for at in _FOR_AT if owner.endswith(at + domain))
    return f"{owner.removesuffix(next(endings, ''))}@{domain}"


def identity(config: AccessConfig, member: Member) -> Identity:
    person = _listed(config, member)
    common = config.groups if member.full else ()
    groups = ("system:authenticated", *common, *person.groups)
    return Identity(person.username or _username(config, member), groups)


def _username(config: AccessConfig, member: Member) -> str:
    known = {"id": member.id}
    if member.email:
        known["email"] = member.email
        local, _, domain = member.email.rpartition("@")
        # In any other domain, the same local part is somebody else.
        if domain == (config.email_domain or "").lower():
            known["local"] = local
    try:
        return config.username.format(**known)
    except KeyError:
        raise UserError(say("no_identity")) from None


def _listed(config: AccessConfig, member: Member) -> Person:
    by_email = (person for key, person in config.people.items() if key.lower() == member.email)
    return config.people.get(member.id) or next(by_email, Person())
