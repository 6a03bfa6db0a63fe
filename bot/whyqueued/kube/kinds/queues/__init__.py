"""Queues and gangs."""

from whyqueued.kube.wire import Kind

KINDS: tuple[Kind, ...] = ()
