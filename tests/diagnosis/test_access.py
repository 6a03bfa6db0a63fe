import pytest

from tests.support.answers import ask, text_of
from tests.support.builders import cluster, node, pending, running
from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.access.text import MAX_LENGTH, TextFilter
from whyqueued.model.records import Ref

ML_ONLY = Audience(grants=frozenset({"ml"}))
THEIRS = running("zebra-run", on="a", gpus=8, namespace="okapi", labels={"owner": "user-z"})
SNAPSHOT = cluster(node("a"), THEIRS, pending("mine"))
MINE = Ref("Pod", "ml", "mine")


def scrub(text, audience, snapshot):
    """As an error of the pod that was asked about, which is the most that is ever carried."""
    return TextFilter(audience, snapshot, MINE).message(MINE, "Failed", text)


def test_other_tenants_appear_as_sizes_only():
    seen = text_of(ask("mine", node("a"), THEIRS, pending("mine"), audience=ML_ONLY))

    assert "another team's work (8 GPUs)" in seen
    assert [word for word in ("zebra", "okapi", "user-z") if word in seen] == []


@pytest.mark.parametrize(
    "text",
    [
        "Preempted by okapi/zebra-run on node a",
        "Preempted by okapi/zebra-gone-by-now",
        "used by pod zebra-run.",
        'pod "zebra-gone" in namespace "okapi" has it',
        "sandbox zebra-gone_okapi(1234)",
        "Preempted by pod Pod-okapi-zebra-run",
        "dial zebra-svc.okapi.svc:443",
    ],
)
def test_their_names_leave_our_messages(text):
    seen = scrub(text, ML_ONLY, SNAPSHOT)

    assert "zebra" not in seen
    assert "okapi" not in seen
    assert scrub(text, EVERYTHING, SNAPSHOT) == text


@pytest.mark.parametrize(
    "text",
    [
        "GET https://user:hunter2hunter2@registry.example.com/v2/",
        "GET https://bucket.example.com/blob?X-Amz-Signature=hunter2hunter2&x=1 failed",
        "header Authorization: Bearer hunter2hunter2",
        "HF_TOKEN=hunter2hunter2 is not valid",
        "mount -o username=a,password=hunter2hunter2,rw failed",
        '{"password": "hunter2hunter2"}',
        "ran with --api-key hunter2hunter2",
        "key hf_hunter2hunter2hunter2 refused",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2hunter2",
    ],
)
def test_credentials_leave_every_message(text):
    assert "hunter2" not in scrub(text, EVERYTHING, SNAPSHOT)


@pytest.mark.parametrize(
    "text",
    [
        "0/4 nodes are available: 4 Insufficient nvidia.com/gpu.",
        "couldn't find key HF_TOKEN in Secret ml/huggingface",
        'secret "registry" not found',
        "failed to fetch anonymous token: unexpected status 401",
        'Back-off pulling image "example.com/train@sha256:0123"',
        "no basic auth credentials",
    ],
)
def test_ordinary_messages_are_left_whole(text):
    assert scrub(text, ML_ONLY, SNAPSHOT) == text


def test_a_long_message_is_not_cut_inside_a_name():
    text = "x " * (MAX_LENGTH // 2 - 3) + "zebra-run"

    assert "zebra" not in scrub(text, ML_ONLY, SNAPSHOT)
