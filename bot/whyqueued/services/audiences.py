"""Decides what a person or a channel in Slack may see. The default is nothing."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.config.access import AccessConfig, Person
from whyqueued.config.section import seconds
from whyqueued.errors import UserError
from whyqueued.services import rbac
from whyqueued.services.notices import say
from whyqueued.services.recent import Recent

log = logging.getLogger(__name__)


class Unverified(UserError):
    """Slack or the cluster could not be asked. Nothing is shown, but this is no refusal."""


class Member(NamedTuple):
    id: str
    email: str | None
    full: bool
    """Neither a guest nor from another organisation."""


class Directory(Protocol):
    def member(self, user: str) -> Member | None: ...
    def user_with_email(self, email: str) -> str | None: ...
    def channels_of(self, user: str) -> Iterable[str]: ...
    def has_outsiders(self, channel: str) -> bool | None:
        """None when the bot cannot see the channel."""


class Audiences:
    def __init__(
        self, config: AccessConfig, directory: Directory, clusters: Sequence[rbac.Reviewable] = ()
    ) -> None:
        self._config, self._directory, self._clusters = config, directory, clusters
        self._recent = Recent(seconds(config.recheck_after))
        self._people = {key.lower(): person for key, person in config.people.items()}

    def of_asker(self, user: str, channel: str | None, afresh: bool = False) -> Audience:
        """For a reply that only `user` will read."""
        self._require_mode()
        member = self._member(user, afresh)
        if member is None or not (member.full or user in self._config.guests):
            raise UserError(say("guest"))
        if self._config.mode == "open":
            return EVERYTHING
        if self._config.mode == "person":
            return Audience(grants=self._rbac_grants(member, afresh))
        if channel is not None and not channel.startswith("D"):
            return Audience(grants=self._mapped(channel))
        joined = self._recent.get(
            ("joined", user), lambda: set(self._directory.channels_of(user)), afresh
        )
        mapped = joined & self._config.channels.keys()
        if not mapped:
            raise UserError(say("no_channels"))
        return Audience(grants=frozenset().union(*map(self._mapped, mapped)))

    def of_user(self, user: str) -> Audience:
        return self.of_asker(user, None)

    def of_channel(self, channel: str, afresh: bool = False) -> Audience:
        """For a post that everyone in `channel` will read."""
        self._require_mode()
        unmapped_but_open = self._config.mode == "open" and channel not in self._config.channels
        grants = EVERYTHING.grants if unmapped_but_open else self._mapped(channel)
        outsiders = self._recent.get(
            ("outsiders", channel), lambda: self._directory.has_outsiders(channel), afresh
        )
        if outsiders is None:
            raise UserError(say("channel_unknown"))
        if outsiders and channel not in self._config.guests:
            raise UserError(say("channel_external"))
        return Audience(grants=grants, public=True)

    def owner_names(self, user: str) -> frozenset[str]:
        """Lower-case values of the owner label that mean this person. They grant nothing."""
        member = self._member(user) or Member(user, None, False)
        names = {user, *self._person(member).owners}
        if member.email:
            # A label cannot hold an @, so people write their address in these ways.
            names |= {member.email.replace("@", at) for at in ("@", "-at-", "_at_", "-", "_", ".")}
            names.add(member.email.partition("@")[0])
        return frozenset(name.lower() for name in names)

    def user_of_owner(self, owner: str) -> str | None:
        owner = owner.lower()
        for key, person in self._people.items():
            if owner in map(str.lower, person.owners):
                return self._with_email(key) if "@" in key else key.upper()
        if "@" in owner:
            return self._with_email(owner)
        domain = self._config.email_domain
        return self._with_email(f"{owner}@{domain}") if domain else None

    def _require_mode(self) -> None:
        if self._config.mode is None:
            raise UserError(say("no_mode"))

    def _mapped(self, channel: str) -> frozenset[str]:
        if not (namespaces := self._config.channels.get(channel)):
            raise UserError(say("channel_unmapped", channel=channel))
        return frozenset(namespaces)

    def _member(self, user: str, afresh: bool = False) -> Member | None:
        return self._recent.get(("member", user), lambda: self._directory.member(user), afresh)

    def _with_email(self, email: str) -> str | None:
        return self._recent.get(("email", email), lambda: self._directory.user_with_email(email))

    def _person(self, member: Member) -> Person:
        by_email = self._people.get(member.email or "", Person())
        return self._people.get(member.id.lower(), by_email)

    def _identity(self, member: Member) -> rbac.Identity:
        person, username = self._person(member), self._config.username
        # A guest's address may share its local part with a member's.
        needs_email = "{email}" in username or "{local}" in username
        unusable = not member.email or ("{local}" in username and not member.full)
        if person.username is None and needs_email and unusable:
            raise UserError(say("no_identity"))
        email = member.email or ""
        return rbac.Identity(
            person.username
            or username.format(email=email, local=email.partition("@")[0], id=member.id),
            ("system:authenticated", *self._config.groups, *person.groups),
        )

    def _rbac_grants(self, member: Member, afresh: bool) -> frozenset[str]:
        who, unasked = self._identity(member), []
        grants: set[str] = set()
        for cluster in self._clusters:
            try:
                grants |= rbac.grants(cluster, who, self._recent, afresh)
            except UserError:
                log.warning("could not review access", extra={"cluster": cluster.name})
                unasked.append(cluster.name)
        if unasked and not grants:
            reason = "the access review failed"
            raise Unverified(say("unverified", who=", ".join(unasked), reason=reason))
        return frozenset(grants)
