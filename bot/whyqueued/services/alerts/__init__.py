"""Auto-posts: watch the waits, decide what to say, and say it once."""
