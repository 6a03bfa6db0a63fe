"""kube-scheduler's rules: filters, fit, nearness, placement and preemption."""
