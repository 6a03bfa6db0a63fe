"""Sends a support bundle by DM, since Slack cannot show a file to one person in a channel."""

from whyqueued.services.alerts import warnings
from whyqueued.services.bundles import export
from whyqueued.services.notices import say
from whyqueued.slack import arguments
from whyqueued.slack.blocks import button, preformatted, section
from whyqueued.slack.choosing import choose
from whyqueued.slack.delivery import Delivery, Refused
from whyqueued.slack.deps import Deps
from whyqueued.slack.request import Request
from whyqueued.slack.surfaces import Message, message
from whyqueued.slack.target import Target

_LINES_PER_BLOCK = 12


def register(deps: Deps) -> None:
    def download(request: Request) -> Message:
        return send(request, Target.decode(request.value))

    def ask(request: Request) -> Message:
        found = choose(deps, request, arguments.parse(request.words), "Download bundle", "bundle")
        return found if isinstance(found, Message) else send(request, found)

    def send(request: Request, target: Target) -> Message:
        kept = warnings.kept(deps.redis, deps.answer(request, target))
        bundle = export(deps.explainer, target.query, request.audience, kept)
        deps.audit.record("bundle", user=request.user, channel=request.channel, subject=str(target))
        zipped = hand_over(deps.slack, request.user, bundle.filename, bundle.data, bundle.summary)
        return message(say("sent_by_dm", what="bundle" if zipped else "summary"))

    deps.router.subcommand("bundle", ask, usage="bundle NAME", about="a zip for support, by DM")
    deps.router.button("bundle", download)
    deps.reply_buttons.append(
        lambda answer: [button("Download bundle", "bundle", Target.of(answer).encode())]
    )


def hand_over(slack: Delivery, user: str, filename: str, data: bytes, summary: str) -> bool:
    """False when Slack refused the zip, and the summary went as text instead."""
    channel = slack.dm_channel(user)
    try:
        slack.upload(filename, data, channel, say("bundle_zip"))
    except Refused as refusal:
        lines = summary.splitlines()
        parts = [
            preformatted("\n".join(lines[start : start + _LINES_PER_BLOCK]))
            for start in range(0, len(lines), _LINES_PER_BLOCK)
        ]
        text = say("upload_refused", reason=refusal.code)
        slack.post(channel, message(text, section(text), *parts))
        return False
    name = filename.removesuffix(".zip") + ".md"
    slack.upload(name, summary.encode(), channel, say("bundle_summary"))
    return True
