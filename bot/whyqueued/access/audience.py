"""Who is looking: a user, a channel or a ticket destination."""

from hashlib import sha256

import msgspec

from whyqueued.model.records import Value


class Audience(Value, frozen=True, kw_only=True):
    grants: frozenset[str] = frozenset()
    """Each is `namespace`, `cluster/namespace`, `cluster/*` or `*`."""
    public: bool = False
    """Many people will read it, so nobody's work is called idle."""

    def sees(self, cluster: str, namespace: str) -> bool:
        wanted = {"*", namespace, f"{cluster}/*", f"{cluster}/{namespace}"}
        return not self.grants.isdisjoint(wanted)

    def sees_all(self, cluster: str) -> bool:
        return not self.grants.isdisjoint({"*", f"{cluster}/*"})

    def sees_any(self, cluster: str) -> bool:
        return any(_split(grant)[0] in ("*", cluster) for grant in self.grants)

    def only_namespace(self, cluster: str) -> str | None:
        seen = {name for where, name in map(_split, self.grants) if where in ("*", cluster)}
        return seen.pop() if len(seen) == 1 and "*" not in seen else None

    def __and__(self, other: "Audience") -> "Audience":
        """What both may see."""
        common = (_narrower(mine, theirs) for mine in self.grants for theirs in other.grants)
        return Audience(grants=frozenset(filter(None, common)), public=self.public or other.public)

    @property
    def key(self) -> str:
        """Equal for audiences that see the same, so that they may share cached answers."""
        return sha256(msgspec.json.encode([sorted(self.grants), self.public])).hexdigest()[:32]


def _narrower(left: str, right: str) -> str | None:
    """The grant that allows exactly what both allow."""
    parts = []
    for mine, theirs in zip(_split(left), _split(right), strict=True):
        if mine != theirs and "*" not in (mine, theirs):
            return None
        parts.append(theirs if mine == "*" else mine)
    return "/".join(parts).removeprefix("*/")


def _split(grant: str) -> tuple[str, str]:
    cluster, slash, namespace = grant.rpartition("/")
    return cluster if slash else "*", namespace


EVERYTHING = Audience(grants=frozenset({"*"}))
