"""A sample GPU cluster, and a Slack that needs no network."""
