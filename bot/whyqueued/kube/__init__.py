"""Reads clusters and dumps into snapshots."""
