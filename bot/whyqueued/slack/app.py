"""Builds the Bolt app."""

import logging
import os
from collections.abc import Callable, Sequence

from slack_bolt import App
from slack_bolt.authorization import AuthorizeResult
from slack_sdk import WebClient

from whyqueued.slack import bundles, check, explain, help, listing, queue
from whyqueued.slack.alerts import feature as alerts
from whyqueued.slack.deps import Deps
from whyqueued.slack.tickets import feature as tickets
from whyqueued.slack.views import feature as views

Feature = Callable[[Deps], None]

# Their order is the order of the lines in `help`, and of the buttons under a reply.
FEATURES: Sequence[Feature] = (
    explain.register,
    listing.register,
    check.register,
    queue.register,
    bundles.register,
    alerts.register,
    tickets.register,
    views.register,
    help.register,
)


def create_app(deps: Deps, signing_secret: str, features: Sequence[Feature] = FEATURES) -> App:
    # With this set, Bolt would switch to OAuth and refuse every request.
    os.environ.pop("SLACK_CLIENT_SECRET", None)
    logger = logging.getLogger("slack_bolt")
    logger.setLevel(logging.ERROR)
    app = App(
        # Bolt gives the logger of this name the level above, so it must not be our package's.
        name="slack_bolt",
        logger=logger,
        signing_secret=signing_secret,
        # Bolt only receives. With no token it calls Slack for nothing before acknowledging.
        client=WebClient(base_url=deps.config.slack.api_url),
        authorize=lambda enterprise_id, team_id: AuthorizeResult(
            enterprise_id=enterprise_id, team_id=team_id
        ),
        # Listeners only hand off, so they run at once instead of queueing for Bolt's threads.
        process_before_response=True,
    )
    for register in features:
        register(deps)
    deps.router.listen(app)
    return app
