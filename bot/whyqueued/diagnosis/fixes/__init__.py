"""Changes that start the work, each proved on a changed snapshot."""
