"""The `prometheus` section: where utilisation and disk figures come from."""

from typing import Annotated

import msgspec

from whyqueued.config.secret import Secret
from whyqueued.config.section import Duration, Section

_Url = Annotated[str, msgspec.Meta(pattern=r"^https?://[^@]+$")]


class PrometheusConfig(Section, frozen=True, kw_only=True):
    url: _Url | None = None
    urls: dict[str, _Url] = {}
    """By cluster, for those that have a Prometheus of their own."""
    token: Secret | None = None
    ca_file: str | None = None
    cluster_label: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z_]\w*$")] | None = None
    """The label that holds a cluster's name, when one Prometheus serves several."""
    timeout: Duration = "10s"
