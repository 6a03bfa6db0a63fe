"""Checks the clusters and pools that a question names against those that exist."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from whyqueued.config.policy import Policy
from whyqueued.diagnosis.nodes.pools import pools_of
from whyqueued.errors import UserError
from whyqueued.model.snapshot import Snapshot
from whyqueued.views.filters import Filters, mentions

_MOST_NAMED = 12


def resolved(filters: Filters, snapshots: Sequence[Snapshot], policy: Policy) -> Filters:
    """Part of a name stands for all that have it, so `h100` finds `h100-train`."""
    clusters = {each.cluster for each in snapshots}
    filters = replace(filters, cluster=_named("cluster", filters.cluster, clusters))
    chosen = (each for each in snapshots if filters.takes_cluster(each.cluster))
    pools = {name for each in chosen for name in pools_of(each, policy).by_name}
    return replace(filters, pool=_named("pool", filters.pool, pools))


def _named(what: str, words: Sequence[str], names: Collection[str]) -> tuple[str, ...]:
    known = {name.lower() for name in names}
    found: set[str] = set()
    for word in words:
        matching = {word} & known or {name for name in known if mentions(name, word)}
        if not matching:
            listed = ", ".join(f"`{name}`" for name in sorted(filter(None, names))[:_MOST_NAMED])
            more = " and more" if len(names) > _MOST_NAMED else ""
            raise UserError(
                f"I know no {what} named `{word}`. {f'I know {listed}{more}. ' if listed else ''}"
                "Other filters need their name, as in `user=…`, `project=…` or `spec=…`."
            )
        found |= matching
    return tuple(sorted(found))
