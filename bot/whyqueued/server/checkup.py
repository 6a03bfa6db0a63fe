"""Tries each thing that the server depends on, and says how to mend what fails."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from slack_sdk.errors import SlackApiError

from whyqueued.adapters import redis
from whyqueued.adapters.redis_health import problem_with
from whyqueued.adapters.tickets import systems
from whyqueued.config.clusters import ClusterConfig
from whyqueued.config.root import Config
from whyqueued.errors import UserError
from whyqueued.kube.client import connect
from whyqueued.kube.listing import read_cluster
from whyqueued.kube.reviews import may_list_pods
from whyqueued.render.templates import environment, naming_mistakes
from whyqueued.server.mismatches import mismatches
from whyqueued.server.tokens import raise_if_refused
from whyqueued.services.audiences import Audiences
from whyqueued.services.usage.connect import usage_of
from whyqueued.slack.delivery import Delivery, web_client
from whyqueued.slack.directory import SlackDirectory
from whyqueued.slack.scopes import SCOPES

Level = Literal["ok", "warn", "fail"]
Results = Iterator[tuple[Level, str]]


class Result(NamedTuple):
    part: str
    level: Level
    text: str


def check_all(config: Config, clusters: Sequence[ClusterConfig]) -> Iterator[Result]:
    checks: list[tuple[str, Callable[[Config], Results]]] = [
        ("config", _access),
        ("config", _templates),
        *(("cluster", partial(_cluster, cluster)) for cluster in clusters),
        ("redis", _redis),
        ("slack", _bot_token),
        ("slack", _transport),
        ("tickets", _tickets),
        ("metrics", _prometheus),
    ]
    for part, check in checks:
        try:
            yield from (Result(part, *result) for result in check(config))
        except UserError as error:
            yield Result(part, "fail", str(error))


def _access(config: Config) -> Results:
    if config.access.mode is None:
        raise UserError("Nothing will be shown. Set access.mode to channels, person or open.")
    yield "ok", f"Valid, with access mode {config.access.mode}."
    yield from (("warn", each) for each in mismatches(config))


def _templates(config: Config) -> Results:
    if config.templates is None:
        return
    if not Path(config.templates).is_dir():
        raise UserError(f"templates: {config.templates} is not a folder.")
    bundled = environment().list_templates()
    for path in environment(config.templates).list_templates(extensions=["j2"]):
        # A mounted ConfigMap keeps its files under `..data` as well.
        if path not in bundled and not path.startswith("."):
            yield "warn", f"The template {path} overrides nothing. Check its name and folder."
        with naming_mistakes(path, config.templates):
            environment(config.templates).get_template(path)


def _cluster(cluster: ClusterConfig, config: Config) -> Results:
    client = connect(cluster)
    snapshot = read_cluster(client)
    yield "ok", f"{client.name}: reached, with {len(snapshot.nodes):,} nodes."
    if missing := sorted({each.kind for each in snapshot.unread if each.ref is None}):
        level: Level = "fail" if {"Pod", "Node"} & set(missing) else "warn"
        yield level, f"{client.name}: cannot read {', '.join(missing)}. Apply deploy/rbac.yaml."
    if config.access.mode == "person":
        try:
            may_list_pods(client, "whyqueued-doctor", (), None)
        except UserError as error:
            yield "fail", f"{error} Person mode must create SubjectAccessReviews: deploy/rbac.yaml."


def _redis(config: Config) -> Results:
    if config.redis.url is None:
        yield "warn", redis.NOT_CONFIGURED
        return
    if problem := problem_with(redis.connect(config.redis)):
        yield "warn" if problem.severity == "risky" else "fail", problem.text
    else:
        yield "ok", "Reached, takes writes, and evicts nothing."


def _bot_token(config: Config) -> Results:
    client = web_client(config.slack.bot_token.read("slack.bot_token"), config.slack.api_url)
    try:
        reply = client.auth_test()
    except (SlackApiError, OSError) as error:
        raise _slack_failure(error, "bot_token") from None
    header = next((v for name, v in reply.headers.items() if name.lower() == "x-oauth-scopes"), "")
    granted = {scope.strip() for scope in header.split(",")}
    if not header:
        yield "warn", f"Signed in to {reply['team']}. Its scopes are unknown: Slack listed none."
    elif missing := [scope for scope in SCOPES if scope not in granted]:
        for scope in missing:
            yield "fail", f"Add the scope {scope}, for {SCOPES[scope]}, and reinstall the app."
        return
    else:
        yield "ok", f"Signed in to {reply['team']}, with every scope."
    yield from _channels(config, SlackDirectory(Delivery(client)))


def _channels(config: Config, directory: SlackDirectory) -> Results:
    alerts = config.alerts
    posted_to = {each.channel for each in (*alerts.rules, alerts.on_call) if each and each.channel}
    for channel in sorted({*config.access.channels, *posted_to}):
        if not (found := directory.channel(channel)):
            yield "warn", f"Cannot see channel {channel}. Check the ID, or invite the bot to it."
        elif channel in posted_to and not found.get("is_member"):
            yield "fail", f"Invite the bot to {channel}, or its auto-posts cannot go there."
    for channel in sorted(posted_to):
        try:
            Audiences(config.access, directory).of_channel(channel)
        except UserError as error:
            yield "fail", f"No auto-posts can go to {channel}: {error}"


def _transport(config: Config) -> Results:
    if config.slack.transport == "http":
        config.slack.signing_secret.read("slack.signing_secret")
        yield "ok", "A signing secret is set. Only a request from Slack can show that it is right."
        return
    token = config.slack.app_token.read("slack.app_token")
    try:
        web_client(token, config.slack.api_url).apps_connections_open(app_token=token)
    except (SlackApiError, OSError) as error:
        raise _slack_failure(error, "app_token") from None
    yield "ok", "The app token can open Socket Mode."


def _slack_failure(error: Exception, key: str) -> UserError:
    raise_if_refused(error, key)
    return UserError(f"Cannot reach Slack: {error}. Check slack.api_url and HTTPS_PROXY.")


def _tickets(config: Config) -> Results:
    if system := systems.connect(config.tickets):
        system.check()
        yield "ok", "The ticket system is set up."


def _prometheus(config: Config) -> Results:
    if usage_of(config).check():
        yield "ok", "Prometheus answers."
