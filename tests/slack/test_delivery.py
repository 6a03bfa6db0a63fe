import pytest

from whyqueued.slack.delivery import Delivery, RateLimited, Refused, Unconfirmed
from whyqueued.slack.surfaces import message

HELLO = message("hello")


@pytest.fixture
def delivery(slack):
    return Delivery(slack.client())


def test_a_post_whose_reply_is_lost_is_not_sent_again(slack, delivery):
    slack.drop("chat.postMessage")

    with pytest.raises(Unconfirmed):
        delivery.post("C1", HELLO)

    assert len(slack.messages("C1")) == 1


def test_an_edit_whose_reply_is_lost_is_sent_again(slack, delivery):
    posted = delivery.post("C1", HELLO)
    slack.drop("chat.update")

    delivery.update(*posted, message("edited"))

    assert len(slack.calls("chat.update")) == 2
    assert [sent["text"] for sent in slack.messages("C1")] == ["edited"]


def test_retry_after_is_waited_out(slack, delivery):
    delivery.post("C1", HELLO)
    delivery.post("C1", HELLO)

    assert len(slack.messages("C1")) == 2
    assert len(slack.calls("chat.postMessage")) <= 3


def test_a_wait_beyond_our_patience_is_handed_to_the_caller(slack, delivery):
    slack.throttle("chat.postMessage", retry_after=90)

    with pytest.raises(RateLimited) as limited:
        delivery.post("C1", HELLO)

    assert (limited.value.retry_after, slack.messages("C1")) == (90, [])


@pytest.mark.parametrize(
    ("code", "failure"), [("is_archived", Refused), ("internal_error", Unconfirmed)]
)
def test_only_a_definite_error_counts_as_not_posted(slack, delivery, code, failure):
    slack.fail("chat.postMessage", code)

    with pytest.raises(failure):
        delivery.post("C1", HELLO)


def test_a_file_reaches_the_dm_whole_after_a_lost_reply(slack, delivery):
    slack.drop("upload")

    id = delivery.upload("a.zip", b"\x00\xffzip", delivery.dm_channel("U1"), "<!here>")

    file = slack.files[id]
    assert (file.data, file.channel, file.comment) == (b"\x00\xffzip", "DU1", "&lt;!here&gt;")
