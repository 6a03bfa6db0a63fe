import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whyqueued.errors import UserError
from whyqueued.slack.words import MAX_LENGTH, split

TYPED = {
    "smart quotes": ("“llama-ft” -n ‘nlp’", "llama-ft -n nlp"),
    "backticks": ("`nlp/llama-ft`", "nlp/llama-ft"),
    "a code block": ("```\nllama-ft\n```", "llama-ft"),
    "bold and a question mark": ("*llama-ft*?", "llama-ft"),
    "an em dash for two hyphens": ("a —namespace nlp", "a --namespace nlp"),
    "an em dash for one": ("a —n nlp", "a -n nlp"),
    "an en dash for two": ("a –Namespace=nlp", "a --namespace=nlp"),
    "a non-breaking hyphen": ("llama\u2011ft", "llama-ft"),
    "invisible characters": ("\ufeffllama\u200b-ft\u00a0-n\u2003nlp", "llama-ft -n nlp"),
    "an auto-link": ("<http://llama.ai|llama.ai>", "llama.ai"),
    "an auto-link with no label": ("nlp/<http://llama.ai>", "nlp/llama.ai"),
    "an email": ("users <mailto:a@example.com|a@example.com>", "users a@example.com"),
    "entities": ("disk &gt;80%", "disk >80%"),
    "full-width letters": ("ｌｌａｍａ／ａ", "llama/a"),
    "a multiplication sign": ("check 2×8 h100", "check 2x8 h100"),
    "the command pasted twice": ("/WhyQueued list", "list"),
}


@pytest.mark.parametrize(("typed", "meant"), TYPED.values(), ids=TYPED)
def test_text_as_people_type_it(typed, meant):
    assert split(typed) == meant.split()


def test_an_overlong_command_is_refused():
    with pytest.raises(UserError, match="over 1,000 characters"):
        split("<" * (MAX_LENGTH + 1))


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.text(st.characters() | st.sampled_from("<>|&;`*_—–“” \n-=/"), max_size=200))
def test_any_text_gives_plain_words(text):
    for word in split(text):
        assert word.isprintable()
        assert word.split() == [word]
        assert "`" not in word
