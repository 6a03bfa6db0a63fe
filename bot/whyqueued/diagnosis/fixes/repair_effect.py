"""Moved to `fixes.best_action`."""

from whyqueued.diagnosis.fixes.best_action import started_by_repair

__all__ = ["started_by_repair"]
