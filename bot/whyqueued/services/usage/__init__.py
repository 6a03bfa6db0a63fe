"""The resource dashboard: its sources, its sampler and its answers."""
