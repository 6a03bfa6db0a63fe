"""Changes to a workload's own manifest, for remedies to make."""

from collections.abc import Callable, Collection
from typing import Any

from msgspec.structs import replace

from whyqueued.diagnosis.case import Case
from whyqueued.diagnosis.work import Role
from whyqueued.model.pods import PodShape
from whyqueued.model.requests import with_requests

Change = Callable[[PodShape], PodShape]


def edit_roles(case: Case, change: Change, names: Collection[str] | None = None) -> Case:
    """Changes the templates of the named roles, or of all. The case must be a draft."""
    roles = case.work.roles
    chosen = [role for role in roles if names is None or role.name in names]
    paths = {role.written.path for role in chosen if role.written and role.written.path}
    return _with_roles(
        case,
        tuple(
            _edited(role, change)
            if role in chosen or (role.written and role.written.path in paths)
            else role
            for role in roles
        ),
    )


def with_count(case: Case, name: str, count: int) -> Case:
    """The case must be a draft."""

    def counted(role: Role) -> Role:
        written = role.written and replace(role.written, count=count)
        return replace(role, missing=count, written=written)

    return _with_roles(case, tuple(counted(r) if r.name == name else r for r in case.work.roles))


def edit_top(case: Case, **fields: Any) -> Case:
    work = case.work
    top = replace(work.top, **fields)
    family = tuple(top if each is work.top else each for each in work.family)
    return replace(case, work=replace(work, top=top, family=family))


def pointer(*tokens: str | int) -> str:
    """A JSON pointer."""
    return "".join("/" + str(each).replace("~", "~0").replace("/", "~1") for each in tokens)


def _edited(role: Role, change: Change) -> Role:
    written = role.written
    if written and written.shape:
        template = with_requests(change(written.shape))
        if template == written.shape and written.path:
            # What the cluster added to the pod, it would add again.
            return role
        written = replace(written, shape=template)
    pod = replace(role.pod, shape=with_requests(change(role.pod.shape)))
    return replace(role, pod=pod, written=written)


def _with_roles(case: Case, roles: tuple[Role, ...]) -> Case:
    return replace(case, work=replace(case.work, roles=roles))
