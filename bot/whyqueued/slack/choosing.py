"""From the names that someone typed to a cluster, one workload, or a choice between several."""

import difflib
from collections.abc import Iterator, Sequence

from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.errors import UserError
from whyqueued.services import naming
from whyqueued.services.commands import Arguments, NameRequest
from whyqueued.services.explain import Ambiguous, Match, NotFound
from whyqueued.services.notices import say
from whyqueued.slack.blocks import button, context, section
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message, message
from whyqueued.slack.target import Target

_MAX_CHOICES = 15


def choose(
    deps: Deps, request: Request, given: Arguments, label: str, action: str
) -> Target | Message:
    """A message offers each candidate with a button for `action`."""
    asked = NameRequest.of(given)
    matches: Sequence[Match]
    try:
        case = naming.locate(deps.explainer, asked, request.audience_for(_anyones(deps, asked)))
        return Target.at(case.snapshot.cluster, case.workload.ref)
    except Ambiguous as error:
        text, matches = say("which_one", count=len(error.matches)), error.matches
    except NotFound as error:
        deps.audit.record("not_found", user=request.user, channel=request.channel)
        text, matches = _not_found(deps, error, given), error.suggestions
    rows = [
        section(
            deps.replies.part("choice", match),
            button(label, action, Target.at(match.cluster, match.ref).encode()),
        )
        for match in matches[:_MAX_CHOICES]
    ]
    if len(matches) > _MAX_CHOICES:
        rows.append(context(say("narrow_down", more=len(matches) - _MAX_CHOICES)))
    if unreviewed := deps.audiences.unreviewed:
        rows.append(context(say("unreviewed", clusters=unreviewed)))
    return message(text, section(text), *rows)


def scope(deps: Deps, request: Request, given: Arguments) -> Audience:
    """What the asker may see, within the cluster that they named."""
    if given.cluster is None:
        return request.audience
    snapshots, _ = deps.explainer.snapshots(request.audience, given.cluster)
    if not snapshots:
        raise UserError(say("no_such_cluster", cluster=given.cluster))
    return request.audience & Audience(grants=frozenset({f"{snapshots[0].cluster}/*"}))


def _anyones(deps: Deps, asked: NameRequest) -> Iterator[Match]:
    """Never shown: it only tells person mode which namespaces to review."""
    if len(asked.words) > 2:
        return
    try:
        case = deps.explainer.locate(asked.query(*asked.words), EVERYTHING)
    except Ambiguous as several:
        yield from several.matches
    except UserError:
        return
    else:
        yield Match(case.snapshot.cluster, case.workload.ref)


def _not_found(deps: Deps, error: NotFound, given: Arguments) -> str:
    if error.suggestions:
        return f"{error.missing} {say('did_you_mean', count=len(error.suggestions))}"
    first = given.words[0].lower()
    for command in difflib.get_close_matches(first, deps.router.subcommands, n=1, cutoff=0.75):
        return f"{error.missing} {say('did_you_mean_command', command=command)}"
    return f"{error.missing} {say('two_words')}" if len(given.words) == 2 else str(error)
