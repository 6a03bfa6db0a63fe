"""The scopes that the bot token needs, and what stops working without each."""

SCOPES = {
    "commands": "the /whyqueued command",
    "chat:write": "posts and DMs",
    "im:write": "DMs",
    "files:write": "bundles and charts",
    "users:read": "telling members from guests, so every answer",
    "users:read.email": "finding someone's own work, and person mode",
    "channels:read": "checking who reads a public channel",
    "groups:read": "checking who reads a private channel",
    "channels:history": "finding a post in a public channel after a lost reply",
    "groups:history": "finding a post in a private channel after a lost reply",
    "im:history": "finding a DM after a lost reply",
}

OPTIONAL_SCOPES = {
    "app_mentions:read": "answers when the bot is mentioned, in threads too",
}
"""An app made from an earlier manifest lacks these, and everything else still works."""
