"""The short things that the bot says about itself."""

from whyqueued.render.macros import Macros

say = Macros("slack/notices.j2")
