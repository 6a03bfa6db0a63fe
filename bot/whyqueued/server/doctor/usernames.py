"""Whether the user names of person mode are ones that the clusters grant anything to.

The bot may not read bindings, and a cloud's authoriser has none, so real people are reviewed.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from whyqueued.config.access import AccessConfig
from whyqueued.config.root import Config
from whyqueued.errors import UserError
from whyqueued.kube.client import KubeClient
from whyqueued.kube.reviews import may_list_pods
from whyqueued.server.doctor.results import Results
from whyqueued.services import people
from whyqueued.services.audiences import Audiences
from whyqueued.services.people import Identity
from whyqueued.services.survey import Survey
from whyqueued.slack.delivery import Delivery, DeliveryError
from whyqueued.slack.directory import SlackDirectory

Clusters = Sequence[tuple[KubeClient, Survey]]

# Within Slack's limits for a minute.
_OWNERS = 15
_PEOPLE = 40


def check_usernames(config: Config, slack: Delivery, clusters: Clusters) -> Results:
    access = config.access
    named = {key: each for key, each in access.people.items() if each.username}
    for key, person in named.items():
        if person.username and not _has_rights(Identity(person.username, person.groups), clusters):
            yield "warn", f"access.people.{key}.username, {person.username}, matches no binding."
    own = {each.username for each in named.values()}
    tried = []
    for who in islice(_identities(config, slack, clusters), _PEOPLE):
        if who.username in own:
            continue
        if _has_rights(Identity(who.username, ()), clusters):
            yield "ok", f"access.username gives names that have rights, such as {who.username}."
            return
        tried.append(who)
    if not tried:
        if not own:
            yield "warn", "access.username gave no name to any of the people found in Slack."
        return
    none = (
        f"access.username matches no binding for the {len(tried)} people tried: "
        f"{tried[0].username}, for one, may list no pods under that name."
    )
    if not _has_rights(tried[0], clusters):
        yield "warn", f"{none} Compare it with what `kubectl auth whoami` prints for them."
    elif access.username != AccessConfig().username:
        yield "warn", f"{none} Only groups give access."
    else:
        yield "ok", "People get their rights through groups."


def _identities(config: Config, slack: Delivery, clusters: Clusters) -> Iterator[Identity]:
    """First the owners of GPU work, who surely have rights, then other members of Slack."""
    directory = SlackDirectory(slack)
    audiences = Audiences(config.access, directory)
    owners = dict.fromkeys(owner for _, each in clusters for owner, _ in each.owners(config))
    seen = set()
    for user in chain(map(audiences.user_of_owner, islice(owners, _OWNERS)), _members(slack)):
        if user and user not in seen and (member := directory.member(user)) and member.full:
            seen.add(user)
            # Someone without an address, or with one in another domain, has no name.
            with suppress(UserError):
                yield people.identity(config.access, member)


def _members(slack: Delivery) -> Iterator[str]:
    try:
        listed = slack.call("users.list", limit=200)["members"]
    except DeliveryError as error:
        raise UserError(f"Cannot list Slack's members to check access.username: {error}.") from None
    active = (each for each in listed if not each.get("deleted") and not each.get("is_bot"))
    yield from islice((each["id"] for each in active), _PEOPLE)


def _has_rights(who: Identity, clusters: Clusters) -> bool:
    """A right across the cluster also holds in each namespace."""
    return any(
        may_list_pods(client, who.username, who.groups, namespace)
        for client, survey in clusters
        for namespace in sorted(survey.gpu_namespaces() or survey.namespaces or ["default"])
    )
