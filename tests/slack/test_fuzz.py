"""Any text after /whyqueued gets one valid reply, and never the one for an internal error."""

import random

import pytest

from tests.slack.world import MARKER, ask, serve
from whyqueued.services.notices import say

pytestmark = pytest.mark.slow

PIECES = [
    *["llama-ft", "nlp", "nlp/llama-ft", "job/", "pod", "east", "gpu-1", "h100", "user-a", "map"],
    *["-n", "—namespace", "--cluster", "-A", "-", "--", "=", "/", "//", ".", ":", ",", "%", "*"],
    *["2x8", "0x0", "8", "-1", "1e999", "9" * 400, "x", "×", "7d", "trend", "nan", "²", "٣", ">80"],
    *["<!channel>", "<@U2>", "<#C1|nlp>", "<http://a.b|a.b>", "<", "|", "&amp;", "@here", "\\"],
    *["`", "```", "“", "'", "{{7*7}}", "%s", "{0}", "(", "[", "\0", "\x1b[2J", "\u202e", "ß", "İ"],
    *["\n", "😀", "\ufdfa" * 150, "a" * 300, "f" * 32],
]
SEPARATORS = [" ", " ", " ", "", "/", "="]


def commands(subcommands, count, seed):
    chance = random.Random(seed)
    for _ in range(count):
        pieces = chance.choices(PIECES, k=chance.randint(1, 4))
        rest = "".join(piece + chance.choice(SEPARATORS) for piece in pieces)
        yield f"{chance.choice(['', '', *subcommands])} {rest}"


def test_any_command_is_answered(slack):
    slack.rate_limits = False
    access = {"mode": "channels", "channels": {"C1": ["nlp"]}}
    bot = serve(slack, access=access, slack={"requests_per_minute": 10**6})

    for typed in commands(bot.router.subcommands, count=500, seed=1):
        said = ask(slack, typed)

        assert said != say("internal_error"), typed
        assert "<" not in said.replace("<!date^", ""), typed
        assert MARKER not in said, typed
