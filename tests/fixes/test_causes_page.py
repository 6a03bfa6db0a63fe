import re
from pathlib import Path

from whyqueued.model.causes import Cause

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "causes.md"


def test_every_cause_says_what_it_means_and_what_to_do():
    sections = re.findall(r"### `(\w+)`\n\n[^#]+\n\n\*\*What to do:\*\* \w", PAGE.read_text())

    assert sorted(sections) == sorted(Cause)
