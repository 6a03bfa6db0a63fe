import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.slack_limits import message_faults, text_of, view_faults
from whyqueued.slack import blocks
from whyqueued.slack.surfaces import home, message, modal
from whyqueued.slack.text import CUT, code, fit, join, link, mention

PIECES = ["<!channel>", "<@U1>", "<https://example.com|x>", "&", "`", "\n", "😀", "a", " ", "\x1b"]
TEXTS = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES), max_size=6),
    st.sampled_from([1, 40, 3000]),
)


def every_block(text, count):
    return [
        blocks.header(text),
        blocks.context(*[text[:50]] * count),
        blocks.preformatted(text),
        *[blocks.section(text)] * count,
        blocks.actions(
            blocks.button(text, "go"),
            blocks.button(text, "go", "1"),
        ),
    ]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TEXTS, st.sampled_from([0, 3, 120]))
def test_no_text_breaks_a_limit_or_turns_live(text, count):
    content = every_block(text, count)
    sent = message(text, *content)

    assert list(message_faults(sent.payload())) == []
    assert list(view_faults(home(*content))) == []
    assert list(view_faults(modal(text, *content, submit=text))) == []
    assert "<" not in sent.text + text_of({"blocks": content[1:-1]})


@pytest.mark.parametrize("limit", range(20, 60))
def test_a_cut_says_so_and_splits_no_entity_or_span(limit):
    cut = fit("see `a&b<c>d&e&f<g>h&i&j<k>l&m` and more", limit)

    assert len(cut) <= limit
    assert cut.endswith(CUT)
    assert cut.count("`") in (0, 2)
    assert not re.search(r"&(?!amp;|lt;|gt;)", cut)


def test_a_cut_message_keeps_its_buttons_and_counts_what_is_missing():
    buttons = blocks.actions(blocks.button("Refresh", "refresh"))

    sent = message("x", *[blocks.section(str(n)) for n in range(60)], buttons)

    assert sent.blocks[-1] == buttons
    assert "47\nCut to fit Slack: 12 more not shown." in text_of(sent.payload())


def test_only_deliberate_mentions_and_links_are_live():
    live = join(mention("U1"), link("https://example.com/?a&b", "T-1"), "<@U2>", sep=" ")

    assert fit(live, 99) == "<@U1> <https://example.com/?a&amp;b|T-1> &lt;@U2&gt;"
    assert link("https://example.com|x> <!here", "T-1") == "T-1"
    assert mention("!here") == "!here"
    assert code("a`\nb") == "`a' b`"


@pytest.mark.parametrize(
    "bad",
    [
        [{"type": "divider"}] * 51,
        [{"type": "section", "text": {"type": "plain_text", "text": "x" * 3001}}],
        [{"type": "section", "text": {"type": "plain_text", "text": ""}}],
        [{"type": "section", "text": {"type": "mrkdwn", "text": "@here"}}],
        [{"type": "actions", "elements": [blocks.button("a", "same")] * 2}],
        [{"type": "context", "elements": []}],
        [{"type": "marquee"}],
    ],
)
def test_the_stand_in_notices_a_broken_limit(bad):
    assert len(list(message_faults(message("x").payload() | {"blocks": bad}))) == 1
