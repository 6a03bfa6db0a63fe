"""Tells a token that Slack refuses, which only an operator can mend, from a passing outage."""

from slack_sdk.errors import SlackApiError

from whyqueued.errors import UserError

_WANTED = {
    "bot_token": "the Bot User OAuth Token (xoxb-…)",
    "app_token": "an app-level token (xapp-…) with connections:write",
}
_REFUSALS = {
    "account_inactive",
    "invalid_auth",
    "missing_scope",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}


def raise_if_refused(error: Exception, key: str) -> None:
    if isinstance(error, SlackApiError) and (code := error.response.get("error")) in _REFUSALS:
        raise UserError(f"Slack refused slack.{key} ({code}). It must be {_WANTED[key]}.") from None
