"""The benchmark's cluster is what docs/operating/performance.md says it is."""

from collections import Counter

import msgspec

from tests.bench.synthetic import synthetic_cluster, waiting
from tests.support.answers import explainer_for
from whyqueued.access.audience import EVERYTHING


def test_thirty_pods_a_node_of_about_four_kilobytes():
    manifests = list(synthetic_cluster(50))
    pods = [each for each in manifests if each["kind"] == "Pod"]

    assert Counter(each["kind"] for each in manifests)["Node"] == 50
    assert len(pods) == 1500 - 3  # Kueue holds three Jobs, which have no pods yet.
    assert 3800 < len(msgspec.json.encode(pods)) / len(pods) < 4400


def test_what_waits_and_why():
    listing = explainer_for(*synthetic_cluster(100)).waiting(EVERYTHING)

    causes = Counter(each.value.findings[0].cause for each in listing.reports)
    assert (causes.total(), listing.unread) == (len(waiting(100)), [])
    assert {"fragmented", "queue_quota_full", "device_claim_unsatisfied"} <= causes.keys()
