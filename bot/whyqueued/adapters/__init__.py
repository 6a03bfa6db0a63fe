"""Redis, Prometheus and ticket systems."""
