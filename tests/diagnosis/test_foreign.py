from tests.support.builders import cluster, job, node, running
from whyqueued.access.audience import Audience
from whyqueued.access.foreign import Foreign

OURS, THEIRS = "0b1c2d3e-0000-4000-8000-00000000000a", "0b1c2d3e-0000-4000-8000-00000000000b"


def pod(name, namespace, uid):
    made = running(name, on="a", namespace=namespace)
    made["metadata"]["uid"] = uid
    return made


def test_their_names_and_uids_are_foreign_unless_we_use_the_same():
    snapshot = cluster(
        node("a"),
        pod("worker", "ml", OURS),
        pod("worker", "zebra", THEIRS),
        running("okapi-0", on="a", namespace="zebra"),
        job("okapi", namespace="zebra"),
        job("a", namespace="zebra"),
    )

    foreign = Foreign(Audience(grants=frozenset({"ml"})), snapshot)

    words = {"worker", "okapi", "okapi-0", "a", "failed", OURS, THEIRS}
    assert foreign.names_among(words) == {"okapi", "okapi-0", THEIRS}
    assert foreign.namespaces == {"zebra"}
