"""Asks the cluster's own authoriser what a person may see."""

from collections.abc import Sequence

import msgspec

from whyqueued.kube.client import KubeClient


class _Verdict(msgspec.Struct):
    allowed: bool = False


class _Review(msgspec.Struct):
    status: _Verdict


def may_list_pods(
    client: KubeClient, user: str, groups: Sequence[str], namespace: str | None
) -> bool:
    """In `namespace`, or in every namespace when it is None."""
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {
            "user": user,
            "groups": list(groups),
            "resourceAttributes": {"verb": "list", "resource": "pods", "namespace": namespace},
        },
    }
    return client.parse(client.review(review), _Review).status.allowed
