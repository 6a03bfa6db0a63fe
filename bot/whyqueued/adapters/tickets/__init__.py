"""Ticket systems: one file each, listed in `systems`."""
