"""Checks the tokens, the scopes and the channels."""

from slack_sdk.errors import SlackApiError

from whyqueued.config.root import Config
from whyqueued.config.slack import UNFILLED_CHANNEL
from whyqueued.errors import UserError
from whyqueued.server.doctor.results import Results
from whyqueued.server.tokens import raise_if_refused
from whyqueued.services.audiences import Audiences
from whyqueued.slack.delivery import Delivery, web_client
from whyqueued.slack.directory import SlackDirectory
from whyqueued.slack.scopes import OPTIONAL_SCOPES, SCOPES


def slack_of(config: Config) -> Delivery:
    token = config.slack.bot_token.read("slack.bot_token")
    return Delivery(web_client(token, config.slack.api_url))


def check_bot_token(config: Config) -> Results:
    slack = slack_of(config)
    try:
        reply = slack.client.auth_test()
    except (SlackApiError, OSError) as error:
        raise _failure(error, "bot_token") from None
    header = next((v for name, v in reply.headers.items() if name.lower() == "x-oauth-scopes"), "")
    granted = {scope.strip() for scope in header.split(",")}
    if not header:
        yield "warn", f"Signed in to {reply['team']}. Its scopes are unknown: Slack listed none."
    elif missing := [scope for scope in SCOPES if scope not in granted]:
        for scope in missing:
            yield "fail", f"Add the scope {scope}, for {SCOPES[scope]}, and reinstall the app."
        return
    else:
        yield "ok", f"Signed in to {reply['team']}, with every scope that is required."
        yield from _optional_scopes(granted)
    yield from _channels(config, SlackDirectory(slack))


def _optional_scopes(granted: set[str]) -> Results:
    missing = [scope for scope in OPTIONAL_SCOPES if scope not in granted]
    if gains := [f"The scope {scope} would add {OPTIONAL_SCOPES[scope]}." for scope in missing]:
        how = "Give the app the current manifest from deploy/slack, and reinstall it."
        yield "warn", " ".join([*gains, how])


def _channels(config: Config, directory: SlackDirectory) -> Results:
    alerts = config.alerts
    posters = (*alerts.rules, alerts.on_call, *alerts.weekly)
    posted_to = {each.channel for each in posters if each and each.channel}
    for channel in sorted({*config.access.channels, *posted_to}):
        everything = [g for g in config.access.channels.get(channel, ()) if g.endswith("*")]
        if channel == UNFILLED_CHANNEL:
            yield "fail", f"Replace {channel} with a channel's ID, from the foot of its About tab."
        elif not (found := directory.channel(channel)):
            yield "warn", f"Cannot see channel {channel}. Check the ID, or invite the bot to it."
        elif channel in posted_to and not found.get("is_member"):
            yield "fail", f"Invite the bot to {channel}, or its auto-posts cannot go there."
        elif everything and not found.get("is_private") and config.access.mode != "open":
            yield (
                "warn",
                f"{channel} is a public channel mapped to {everything[0]}, so any member of the "
                "workspace can join it and see every team's work. Make it private.",
            )
    for channel in sorted(posted_to - {UNFILLED_CHANNEL}):
        try:
            Audiences(config.access, directory).of_channel(channel)
        except UserError as error:
            yield "fail", f"No auto-posts can go to {channel}: {error}"


def check_transport(config: Config) -> Results:
    if config.slack.transport == "http":
        config.slack.signing_secret.read("slack.signing_secret")
        yield "ok", "A signing secret is set. Only a request from Slack can show that it is right."
        return
    token = config.slack.app_token.read("slack.app_token")
    try:
        web_client(token, config.slack.api_url).apps_connections_open(app_token=token)
    except (SlackApiError, OSError) as error:
        raise _failure(error, "app_token") from None
    yield "ok", "The app token can open Socket Mode."


def _failure(error: Exception, key: str) -> UserError:
    raise_if_refused(error, key)
    return UserError(f"Cannot reach Slack: {error}. Check slack.api_url and HTTPS_PROXY.")
