"""The short things that the bot says about itself."""

from whyqueued.render.templates import environment


def say(notice: str, **values: object) -> str:
    macro = getattr(environment().get_template("slack/notices.j2").module, notice)
    return str(macro(**values)).strip()
