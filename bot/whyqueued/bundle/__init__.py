"""Support bundles: writing them, and replaying them without a cluster."""
