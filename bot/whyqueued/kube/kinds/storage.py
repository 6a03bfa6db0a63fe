"""Volumes."""

from whyqueued.kube.wire import Kind

KINDS: tuple[Kind, ...] = ()
