"""ML operators and autoscalers."""

from whyqueued.kube.wire import Kind

KINDS: tuple[Kind, ...] = ()
