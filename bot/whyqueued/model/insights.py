"""What the cluster's objects cannot tell a diagnosis: metrics and history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from whyqueued.model.history import JobRecord


@dataclass(frozen=True)
class Insights:
    gpu_utilization: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """From 0 to 1, by namespace and pod name. A pod without samples is absent."""
    utilization_unknown: str | None = "no Prometheus is configured"
    """Why there is no utilisation at all, if so."""
    history: Sequence[JobRecord] = ()
    """This cluster's ledger, every tenant's included: it shapes forecasts and is never shown."""
