"""The `slack` section: how the server reaches Slack, and how much it takes on."""

from typing import Annotated, Literal

import msgspec

from whyqueued.config.secret import Secret
from whyqueued.config.section import Section

UNFILLED_CHANNEL = "CHANNELID"
"""What `init` writes where a channel's ID belongs. The file loads, and `doctor` fails."""

Positive = Annotated[int, msgspec.Meta(ge=1)]


class SlackConfig(Section, frozen=True, kw_only=True):
    transport: Literal["socket", "http"] = "socket"
    bot_token: Secret = Secret(env="SLACK_BOT_TOKEN")
    app_token: Secret = Secret(env="SLACK_APP_TOKEN")
    signing_secret: Secret = Secret(env="SLACK_SIGNING_SECRET")
    api_url: Annotated[str, msgspec.Meta(pattern=r"^https?://")] = "https://slack.com/api/"
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] = 8080
    workers: Positive = 8
    backlog: Positive = 200
    requests_per_minute: Positive = 60
