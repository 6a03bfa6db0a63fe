"""Node health and node pools."""
