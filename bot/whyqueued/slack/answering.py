"""Gets a private answer to the asker by whichever way is still open."""

import logging
import time

from whyqueued.services.notices import say
from whyqueued.slack.blocks import context
from whyqueued.slack.delivery import Delivery, DeliveryError, Refused
from whyqueued.slack.request import Origin
from whyqueued.slack.surfaces import Message, home, message, modal

log = logging.getLogger(__name__)

_IMAGE_WAITS = (1.0, 2.0)


def deliver(slack: Delivery, origin: Origin, reply: Message) -> None:
    if any(block["type"] == "image" for block in reply.blocks):
        # Slack refuses a whole message until a fresh upload in it has been processed.
        for wait in _IMAGE_WAITS:
            try:
                return _send(slack, origin, reply)
            except Refused:
                time.sleep(wait)
        rest = [block for block in reply.blocks if block["type"] != "image"]
        reply = message(reply.text, *rest, context(say("no_picture")), replace=reply.replace)
    try:
        return _send(slack, origin, reply)
    except DeliveryError as error:
        if origin.response_url is None:
            raise
        log.warning("reply failed (%s), sending a DM", error)
        slack.dm(origin.user, reply)
        return None


def deliver_problem(slack: Delivery, origin: Origin, text: str, view_id: str | None) -> None:
    """Shown where the person is looking: a modal that was opened for them, or Home."""
    problem = message(text)
    if view_id:
        slack.update_view(view_id, modal("whyqueued", *problem.blocks))
    elif "event" in origin.body:
        slack.publish_home(origin.user, home(*problem.blocks))
    else:
        deliver(slack, origin, problem)


def _send(slack: Delivery, origin: Origin, reply: Message) -> None:
    if reply.replace and origin.on_home:
        slack.publish_home(origin.user, home(*reply.blocks))
    elif origin.response_url is None:
        slack.dm(origin.user, reply)
    else:
        replace = reply.replace and origin.on_private_message
        slack.respond(origin.response_url, Message(reply.text, reply.blocks, replace))
