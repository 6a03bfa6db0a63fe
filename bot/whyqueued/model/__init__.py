"""Frozen records: what the cluster holds and what a diagnosis finds."""
