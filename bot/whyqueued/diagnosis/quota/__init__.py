"""Namespace, pool and personal quota."""
