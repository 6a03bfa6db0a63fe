"""Words how a wait went."""

from whyqueued.model.report import Story
from whyqueued.render.phrases import Worded
from whyqueued.render.templates import Wording


def told(story: Story | None, wording: Wording) -> Worded:
    """Such as "3 h: 2 h for quota, then 1 h for free GPUs". It follows the word "waited"."""
    return Worded(" ".join(wording.block("answer/story.j2", "whole", story=story)) if story else "")
