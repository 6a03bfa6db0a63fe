"""Finding the workload that was asked about, and its verdict, evidence and notes."""
