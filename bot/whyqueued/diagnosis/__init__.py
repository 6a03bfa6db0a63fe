"""From a snapshot to a report. No I/O and no clock."""
