"""The dashboard in Slack: subcommands, their buttons and the Home tab."""
