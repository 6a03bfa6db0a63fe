"""Decides what a person or a channel in Slack may see. The default is nothing."""

from collections.abc import Iterable, Sequence

from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.config.access import AccessConfig
from whyqueued.config.section import seconds
from whyqueued.errors import UserError
from whyqueued.services import people
from whyqueued.services.explain import Match
from whyqueued.services.notices import say
from whyqueued.services.people import Directory, Member
from whyqueued.services.rbac import Rbac, Reviewable
from whyqueued.services.recent import Recent


class Unverified(UserError):
    """Slack or the cluster could not be asked. Nothing is shown, but this is no refusal."""


class Audiences:
    def __init__(
        self, config: AccessConfig, directory: Directory, clusters: Sequence[Reviewable] = ()
    ) -> None:
        self._directory, self._clusters = directory, clusters
        self.configure(config)

    def configure(self, config: AccessConfig) -> None:
        """Forgets all that was decided under the earlier settings."""
        self._recent = Recent(seconds(config.recheck_after))
        self._rbac = Rbac(self._clusters, self._recent)
        self._config = config

    @property
    def unreviewed(self) -> list[str]:
        """Clusters that are left out of answers because access cannot be checked there."""
        return self._rbac.unreviewed

    def admit(self, user: str, afresh: bool = False) -> Member:
        """Refuses those who get no answer of any sort."""
        self._require_mode()
        member = self._member(user, afresh)
        if member is None or not (member.full or user in self._config.guests):
            raise UserError(say("guest"))
        return member

    def of_asker(
        self, member: Member, channel: str | None, afresh: bool = False, about: Iterable[Match] = ()
    ) -> Audience:
        """For a reply that only `member` will read. `about` is the work it concerns, if known."""
        if self._config.mode == "open":
            return EVERYTHING
        if self._config.mode == "person":
            return self._reviewed(member, afresh, list(about))
        if channel is not None and not channel.startswith("D"):
            grants = self._mapped(channel)
            if afresh and channel not in self._joined(member, afresh):
                raise UserError(say("not_in_channel"))
            return Audience(grants=grants)
        mapped = self._joined(member, afresh) & self._config.channels.keys()
        if not mapped:
            raise UserError(say("no_channels"))
        return Audience(grants=frozenset().union(*map(self._mapped, mapped)))

    def of_user(self, user: str) -> Audience:
        return self.of_asker(self.admit(user), None)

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

    def assigned_to(self, channel: str | None) -> Audience | None:
        """The namespaces that a channel is about, in any mode."""
        namespaces = self._config.channels.get(channel or "")
        return Audience(grants=frozenset(namespaces)) if namespaces else None

    def email_of(self, user: str) -> str | None:
        member = self._member(user)
        return member.email if member else None

    def owner_names(self, user: str) -> frozenset[str]:
        """Lower-case values of the owner label that mean this person. They grant nothing."""
        return people.owner_names(self._config, self._member(user) or Member(user, None, False))

    def user_of_owner(self, owner: str) -> str | None:
        address = people.address_of(self._config, owner)
        if address is None or "@" not in address:
            return address
        return self._recent.get(
            ("email", address), lambda: self._directory.user_with_email(address)
        )

    def _require_mode(self) -> None:
        if self._config.mode is None:
            raise UserError(say("no_mode"))

    def _mapped(self, channel: str) -> frozenset[str]:
        if (assigned := self.assigned_to(channel)) is None:
            raise UserError(say("channel_unmapped", channel=channel))
        return assigned.grants

    def _joined(self, member: Member, afresh: bool) -> set[str]:
        return self._recent.get(
            ("joined", member.id), lambda: set(self._directory.channels_of(member.id)), afresh
        )

    def _member(self, user: str, afresh: bool = False) -> Member | None:
        return self._recent.get(("member", user), lambda: self._directory.member(user), afresh)

    def _reviewed(self, member: Member, afresh: bool, about: Sequence[Match]) -> Audience:
        who = people.identity(self._config, member)
        if about:
            namespaces = {each.ref.namespace for each in about}
            narrow = Audience(grants=self._rbac.grants(who, afresh, namespaces))
            # Otherwise all are reviewed, so that forbidden work is answered like missing work.
            if any(narrow.sees(each.cluster, each.ref.namespace) for each in about):
                return narrow
        if grants := self._rbac.grants(who, afresh):
            return Audience(grants=grants)
        refusal = say("no_rights", username=who.username)
        if not self.unreviewed:
            raise UserError(refusal)
        caveat = say("unreviewed", clusters=self.unreviewed)
        raise Unverified(f"{refusal} {caveat}" if self._rbac.can_review else caveat)
