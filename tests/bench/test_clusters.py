"""The benchmark's cluster is what docs/performance.md says it is."""

from collections import Counter

import msgspec

from tests.bench.synthetic import synthetic_cluster, waiting


def test_thirty_pods_a_node_of_about_four_kilobytes():
    manifests = list(synthetic_cluster(50))
    pods = [each for each in manifests if each["kind"] == "Pod"]

    assert Counter(each["kind"] for each in manifests)["Node"] == 50
    assert len(pods) == 1500
    assert 3800 < len(msgspec.json.encode(pods)) / len(pods) < 4400
    assert sum("nodeName" not in pod["spec"] for pod in pods) == len(waiting(50)) == 10
