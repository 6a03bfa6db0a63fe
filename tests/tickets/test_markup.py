"""Text from the cluster or a user stays text in every ticket format."""

import html
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tickets.servers.jira import adf_nodes, check_adf
from whyqueued.adapters.tickets import markup

HOSTILE = "@team [~admin] !x.png! {noformat} {{ticket.id}} {% if %} <b>x</b> [a](http://b) *c* \\"
BODY = f"## Status\n\nIt said `{HOSTILE}`.\n\n```\n{HOSTILE}\n```"


def test_adf_keeps_structure():
    document = markup.to_adf("# A\n\n**b** `c`\n\n- d\n- e\n\n| f | |\n|-|-|\n| 1 | 2 |")

    heading, paragraph, items = document["content"]
    assert (heading["type"], items["type"]) == ("heading", "bulletList")
    assert [node.get("marks") for node in paragraph["content"]] == [
        [{"type": "strong"}],
        None,
        [{"type": "code"}],
    ]
    rows = ["".join(n.get("text", "") for n in adf_nodes(item)) for item in items["content"]]
    assert rows == ["d", "e", "f", "1 · 2"]


def test_adf_holds_hostile_text_verbatim():
    texts = [node.get("text") for node in adf_nodes(markup.to_adf(BODY))]

    assert texts.count(HOSTILE) == 2


def test_wiki_markup_in_text_is_inert():
    prose, code, rest = markup.to_wiki(BODY).split("{noformat}")

    (span,) = re.findall(r"{{(.*)}}", prose)
    assert not set(span) & set("{}[]!*\\~<")
    assert html.unescape(span) == HOSTILE
    assert code.replace("\u200b", "").strip() == HOSTILE
    assert rest == ""


def test_html_has_no_tags_links_or_placeholders_from_text():
    rendered = markup.to_html(BODY + "\n\n<script>x</script>")

    assert set(re.findall(r"<(\w+)", rendered)) == {"h2", "p", "code", "pre"}
    assert "{{" not in rendered
    assert "{%" not in rendered


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*"#-*`|>\n a", "```", "\n\n", "|-|", "[a](b)", "1. "])))
def test_any_markdown_gives_valid_adf(pieces):
    check_adf(markup.to_adf("start\n\n" + "".join(pieces)))


def test_a_cut_keeps_whole_lines_and_as_many_as_fit():
    line = "- `@team is here`"

    cut = markup.fit("\n".join([line] * 100), 300, str)

    assert set(cut.split("\n\n")[0].split("\n")) == {line}
    assert 300 - len(line) <= len(cut) <= 300
