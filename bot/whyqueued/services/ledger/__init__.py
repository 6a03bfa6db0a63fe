"""The ledger: one record for each workload, with the stretches of its wait."""
