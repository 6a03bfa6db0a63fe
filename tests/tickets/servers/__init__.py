"""Strict local stand-ins for the ticket systems, written from their documented limits."""
