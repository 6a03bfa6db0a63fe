"""The `clusters` section: which clusters to read, and how to reach each."""

from whyqueued.config.section import Section


class ClusterConfig(Section, frozen=True, kw_only=True):
    name: str | None = None
    """Shown in answers. Defaults to the name of the kubeconfig context."""
    region: str | None = None
    kubeconfig: str | None = None
    """Defaults to $KUBECONFIG, then ~/.kube/config, then the pod's own ServiceAccount."""
    context: str | None = None
    namespaces: tuple[str, ...] = ()
    """Where to look for a kind that may not be listed across the whole cluster."""
