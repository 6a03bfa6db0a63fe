"""The figures behind the resource dashboard. No I/O and no clock."""
