"""Tells people why their GPU job on Kubernetes is still queued."""
