"""Auto-posts and their buttons."""
