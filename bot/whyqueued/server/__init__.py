"""Wires the Slack app, the watches and the background work into one process."""
