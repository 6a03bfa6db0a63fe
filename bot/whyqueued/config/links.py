"""The `links` section: where a job's logs and monitoring are."""

from string import Formatter
from typing import Annotated

import msgspec

from whyqueued.config.section import Section

PLACEHOLDERS = ("cluster", "namespace", "kind", "name", "uid", "pod", "from_ms", "to_ms")


class LinkConfig(Section, frozen=True, kw_only=True):
    label: Annotated[str, msgspec.Meta(min_length=1, max_length=40)]
    url: Annotated[str, msgspec.Meta(pattern=r"^https?://[^\s|<>]+$", max_length=1500)]
    """With placeholders such as `{namespace}` and `{name}`. A literal brace is doubled."""
    cluster: str | None = None
    """Only for work in this cluster."""

    def __post_init__(self) -> None:
        for _, name, spec, conversion in Formatter().parse(self.url):
            if name is not None and (name not in PLACEHOLDERS or spec or conversion):
                known = ", ".join(f"{{{each}}}" for each in PLACEHOLDERS)
                raise ValueError(f"the url of {self.label} has {{{name}}}; it may have {known}")
