"""A workload, its pod sets, its owners and the defaults that its pods get."""
