"""The `prometheus` section: where utilisation and disk figures come from."""

from typing import Annotated

import msgspec

from whyqueued.config.secret import Secret
from whyqueued.config.section import Duration, Section


class PrometheusConfig(Section, frozen=True, kw_only=True):
    url: Annotated[str, msgspec.Meta(pattern=r"^https?://[^@]+$")] | None = None
    token: Secret | None = None
    ca_file: str | None = None
    cluster_label: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z_]\w*$")] | None = None
    """The label that holds a cluster's name, when one Prometheus serves several."""
    timeout: Duration = "10s"
