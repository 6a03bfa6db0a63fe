"""Lays out a post from the state and the clusters, for what its destination may see."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.diagnosis.report.story import story_of
from whyqueued.diagnosis.workloads.like_jobs import like_jobs
from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.model.causes import Verdict
from whyqueued.model.history import JobRecord
from whyqueued.render.macros import Macros
from whyqueued.render.story import told
from whyqueued.render.templates import wording
from whyqueued.services.alerts.records import Episode, Post, State
from whyqueued.services.explain import Explainer
from whyqueued.services.usage.dashboard import Dashboard
from whyqueued.services.usage.waits import WEEK
from whyqueued.slack.alerts.dispatcher import Later
from whyqueued.slack.alerts.reach import audience_of
from whyqueued.slack.blocks import Block, actions, button, context, section
from whyqueued.slack.deps import Deps
from whyqueued.slack.surfaces import Message, message
from whyqueued.slack.target import Target
from whyqueued.slack.text import Markup, join, mention
from whyqueued.slack.tickets.feature import ticket_buttons
from whyqueued.slack.views.buttons import asking
from whyqueued.slack.views.layout import Layout
from whyqueued.views.filters import Filters, Question

_GROUPS_SHOWN = 6
_ENDINGS_SHOWN = 10
_MENTIONS = 5


class _Group(NamedTuple):
    """Work that waits for one reason, oldest first, and the answer for the oldest."""

    episodes: list[Episode]
    answer: Answer


class Composer:
    def __init__(
        self, deps: Deps, say: Macros, explainer: Explainer, state: State, now: float
    ) -> None:
        self._deps, self._say, self._explainer = deps, say, explainer
        self._state, self._now = state, now

    def __call__(self, post: Post) -> Message | None:
        """None if the destination may see none of it."""
        # Nobody asked for this, so not even a DM calls other people's work idle.
        audience = Audience(grants=audience_of(self._deps.audiences, post.to).grants, public=True)
        if post.kind == "orders":
            return message(self._say("orders", post.orders, self._now)) if audience.grants else None
        if post.kind == "weekly":
            return self._week(post, audience) if audience.grants else None
        if post.kind == "idle":
            idle = [each for each in post.idle if each.workload.seen_by(audience)]
            return message(self._say("idle", idle)) if idle else None
        members = [each for each in self._state.members(post) if self._shows(each, audience)]
        waiting = sorted((each for each in members if not each.outcome), key=lambda e: e.since)
        ended = [each for each in members if each.outcome]
        if not waiting:
            return self._ended(post, ended) if ended else None
        if post.kind == "reminder":
            return message(self._say("reminder", waiting, self._now))
        if post.kind == "ended":
            raise Later  # It waits again, and the subscriber asked to hear of the end.
        return self._waiting(post, waiting, ended, audience)

    def _shows(self, episode: Episode, audience: Audience) -> bool:
        seen = episode.workload.seen_by(audience)
        if not seen and episode.workload.cluster in self._deps.audiences.unreviewed:
            raise Later  # An access review that failed is no refusal.
        return seen

    def _week(self, post: Post, audience: Audience) -> Message:
        question = Question("waits", Filters(start=post.created - WEEK, end=post.created))
        view = Dashboard(self._explainer, self._deps.usage, audience).view(question)
        layout = Layout(view, self._deps.config.templates)
        chart = asking("Chart", replace(question, picture="trend"))
        return message(layout.text.summary, *layout.blocks(actions(chart)))

    def _ended(self, post: Post, ended: list[Episode]) -> Message:
        sweeps = like_jobs(ended, lambda each: each.workload.ref.name, lambda each: each.sweep)
        if len(sweeps) > _ENDINGS_SHOWN:
            lines = [self._say("all_ended", ended) + " " + self._say("tally", ended)]
        else:
            lines = [
                f"{self._say('ended', members[0])} {self._story(members[0])}".strip()
                if len(members) == 1
                else self._say("like_ended", name, members) + " " + self._say("tally", members)
                for name, members in sweeps
            ]
        rest = [self._say("rest_wait", post.still_waiting)] if post.still_waiting else []
        return message("\n".join([*lines, *rest]))

    def _story(self, episode: Episode) -> str:
        """Empty if there is nothing to add to how long it waited."""
        record = JobRecord(
            name=episode.workload.ref.name,
            gpus=0,
            submitted=episode.since,
            started=episode.left_at,
            queue=episode.queue or "",
            pool=episode.pool or "",
            stretches=episode.stretches,
        )
        snapshots, _ = self._explainer.snapshots(EVERYTHING, episode.workload.cluster)
        history = [job for each in snapshots for job in self._explainer.insights(each).history]
        story = story_of(record, history, self._now)
        whole = told(story, wording(self._deps.config.templates))
        return self._say("story", whole) if story.parts or story.overtaken_by else ""

    def _waiting(
        self, post: Post, waiting: list[Episode], ended: list[Episode], audience: Audience
    ) -> Message:
        reasons = _by_reason(waiting)
        shown = list(islice(self._explained(reasons, audience), _GROUPS_SHOWN))
        if not shown:
            raise Later
        first = shown[0].answer
        if len(reasons) == 1:
            opening = self._opening(post, shown[0], audience)
            body = [section(opening)] if opening else []
            body += [*self._deps.replies.headline(first), self._names(shown[0], 10)]
            title = join(opening, "\n", first.summary) if opening else first.summary
        else:
            title = self._say("digest", waiting, len(reasons))
            body = [section(title), *self._digest(post, shown, len(waiting), audience)]
        footer = context(*self._notes(post, ended, first))
        buttons = _buttons(post, first, alone=len(waiting) == 1, one_reason=len(reasons) == 1)
        return message(title, *body, footer, actions(*buttons))

    def _explained(self, reasons: list[list[Episode]], audience: Audience) -> Iterator[_Group]:
        """Leaves out the groups in which nothing is known to be waiting still."""
        for episodes in reasons:
            oldest = next((each for each in episodes if each.glimpsed is None), None)
            with suppress(UserError):
                answer = oldest and self._explainer.explain(oldest.workload.query, audience)
                if answer and answer.waiting and answer.stale_since is None:
                    yield _Group(episodes, answer)

    def _opening(self, post: Post, group: _Group, audience: Audience) -> Markup:
        """Who must act, if anyone, and what several jobs have in common."""
        lines: list[str] = []
        if called := _called(post, group):
            lines.append(join(called, " ", self._say("please_look")))
        if len(group.episodes) > 1:
            mended = self._started_by_mending(group, audience)
            lines.append(self._say("group", group.episodes, group.answer, mended))
        return join(*lines, sep="\n")

    def _started_by_mending(self, group: _Group, audience: Audience) -> int | None:
        if group.answer.verdict is not Verdict.NEEDS_ADMIN:
            return None
        queries = [each.workload.query for each in group.episodes if each.glimpsed is None]
        return self._explainer.would_start(queries, audience)

    def _names(self, group: _Group, most: int) -> Block:
        return context(self._say("names", group.episodes, group.answer, most))

    def _digest(
        self, post: Post, shown: list[_Group], total: int, audience: Audience
    ) -> Iterator[Block]:
        for group in shown:
            text = join(self._opening(post, group, audience), "\n", group.answer.summary)
            yield section(text, _details(group.answer), limit=900)
            yield self._names(group, 3)
        if rest := total - sum(len(group.episodes) for group in shown):
            yield section(self._say("others", rest))

    def _notes(self, post: Post, ended: list[Episode], answer: Answer) -> Iterator[str]:
        if ended:
            yield self._say("tally", ended)
        if user := self._state.acknowledged.get(post.id):
            yield join(mention(user), " ", self._say("acknowledged"))
        if snooze := self._state.snoozes.get(post.id):
            yield join(mention(snooze.user), " ", self._say("snoozed", snooze.until))
        yield self._say("footer", answer)


def notify_button(answer: Answer) -> Block:
    return button("Notify me when it starts", "notify", Target.of(answer).encode())


def _details(answer: Answer) -> Block:
    return button("Show details", "explain", Target.of(answer).encode())


def _buttons(post: Post, first: Answer, *, alone: bool, one_reason: bool) -> Iterator[Block]:
    if alone:
        yield notify_button(first)
    else:
        yield button("Notify me when they start", "notify_all", post.id)
    yield button("Snooze", "snooze", post.id)
    yield button("Acknowledge", "acknowledge", post.id)
    if one_reason:
        yield from ticket_buttons(first)
        yield _details(first)


def _by_reason(waiting: list[Episode]) -> list[list[Episode]]:
    """Faults first, then what needs its owner, then by size. The largest is always shown."""
    groups: dict[tuple[str, ...], list[Episode]] = defaultdict(list)
    for episode in waiting:
        groups[episode.group].append(episode)

    def urgency(group: list[Episode]) -> tuple[bool, bool, int]:
        reason = group[0].reason
        return reason.verdict is not Verdict.NEEDS_ADMIN, not reason.needs_action, -len(group)

    ordered = sorted(groups.values(), key=urgency)
    largest = max(range(len(ordered)), key=lambda index: len(ordered[index]))
    ordered.insert(min(largest, _GROUPS_SHOWN - 1), ordered.pop(largest))
    return ordered


def _called(post: Post, group: _Group) -> Markup:
    """Only while the work still needs someone to act."""
    stuck = {each.id for each in group.episodes if each.reason.needs_action}
    people = dict.fromkeys(who for episode, who in post.mentions if episode in stuck)
    return join(*map(_mention, islice(people, _MENTIONS)), sep=" ")


def _mention(who: str) -> Markup:
    """A user group's ID was checked when the configuration was read."""
    return Markup(f"<!subteam^{who}>") if who.startswith("S") else mention(who)
