"""The Home tab: my waiting work, my pools, then my running work."""

from collections.abc import Collection, Iterator

from whyqueued.services.commands import ListRequest
from whyqueued.services.usage.dashboard import VIEW_NAMES, Dashboard
from whyqueued.services.usage.mine import my_pools
from whyqueued.services.waiting_list import WaitingList
from whyqueued.slack import listing
from whyqueued.slack.blocks import Block, actions, button, context, divider, header, section
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import home
from whyqueued.slack.views.buttons import HOME, asking
from whyqueued.slack.views.layout import Layout
from whyqueued.views.filters import Filters, Question

_MOST_WAITING, _MOST_POOLS, _MOST_TASKS = 5, 12, 10


def publish(deps: Deps, request: Request) -> None:
    dashboard = Dashboard(deps.explainer, deps.usage, request.audience)
    names, templates = deps.audiences.owner_names(request.user), deps.config.templates
    found = listing.waiting(deps, request, listing.mine(ListRequest()))
    waiting = (each.value.workload for each in found.reports)
    running = dashboard.view(Question("tasks", Filters(user=("me",), me=tuple(names))))
    mine = my_pools(deps.config, dashboard, names, waiting, running.value)
    pools, tasks = Layout(dashboard.view(Question("pools")), templates), Layout(running, templates)
    deps.audit.record("home", user=request.user)
    blocks = [
        header("My waiting work"),
        *_waiting(deps, pools, found),
        *_pools(pools, mine),
        *_running(tasks),
        divider(),
        actions(
            button("Refresh", HOME), *(asking(name.title(), Question(name)) for name in VIEW_NAMES)
        ),
        pools.notes(),
        context(pools.say("home_footer")),
    ]
    deps.slack.publish_home(request.user, home(*blocks))


def _waiting(deps: Deps, layout: Layout, found: WaitingList) -> Iterator[Block]:
    groups = found.like_jobs
    yield from listing.rows(deps, found, groups[:_MOST_WAITING], owners=False)
    if more := sum(map(len, groups[_MOST_WAITING:])):
        yield section(deps.replies.part("more_waiting", more), button("List all", "list", "me"))
    elif not groups:
        yield section(layout.say("nothing_waits"))


def _pools(layout: Layout, mine: Collection[tuple[str, str]]) -> Iterator[Block]:
    every = layout.text.pools()
    chosen = [pool for pool in every if (pool["cluster"], pool["name"]) in mine]
    yield header("My pools" if chosen else "Pools")
    shown = chosen or every
    for pool in shown[:_MOST_POOLS]:
        cluster = (pool["cluster"].lower(),) if pool["cluster"] else ()
        question = Question("pools", Filters(cluster=cluster, pool=(pool["name"].lower(),)), "map")
        yield layout.card(pool, asking("Node map", question) if pool["gpus"]["total"] else None)
    yield from layout.more(len(shown[:_MOST_POOLS]), len(shown))


def _running(layout: Layout) -> Iterator[Block]:
    for table in layout.text.tables():
        yield header("My running work")
        yield from layout.table(table, _MOST_TASKS)
