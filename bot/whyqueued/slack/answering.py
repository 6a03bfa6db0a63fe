"""Gets an answer to the asker by whichever way is still open."""

import logging
from dataclasses import replace

from whyqueued.services.notices import say
from whyqueued.slack.blocks import context
from whyqueued.slack.delivery import Delivery, DeliveryError, Refused
from whyqueued.slack.request import Origin
from whyqueued.slack.surfaces import Message, Picture, home, message, modal

log = logging.getLogger(__name__)


def deliver(slack: Delivery, origin: Origin, reply: Message, public: bool = False) -> None:
    """`public` puts it in the thread of the asker's message, for all there to read."""
    if reply.picture and not public and not origin.in_dm:
        reply = replace(reply, blocks=[*reply.blocks, context(say("picture_by_dm"))])
    try:
        if public:
            slack.post(str(origin.channel), reply, origin.thread or origin.message_ts)
        else:
            _send_privately(slack, origin, reply)
    except DeliveryError as error:
        if origin.channel is None:
            raise
        log.warning("reply failed (%s), sending a DM", error)
        slack.dm(origin.user, reply)
        public = False
    if reply.picture:
        _send_picture(slack, origin, reply.picture, public)


def deliver_problem(slack: Delivery, origin: Origin, text: str, view_id: str | None) -> None:
    """Shown where the person is looking: a modal that was opened for them, or Home."""
    problem = message(text)
    if view_id:
        slack.update_view(view_id, modal("whyqueued", *problem.blocks))
    elif origin.opened_home:
        slack.publish_home(origin.user, home(*problem.blocks))
    else:
        deliver(slack, origin, problem)


def _send_privately(slack: Delivery, origin: Origin, reply: Message) -> None:
    overwrites = reply.replace and origin.on_private_message
    if reply.replace and origin.on_home:
        slack.publish_home(origin.user, home(*reply.blocks))
    elif origin.wrote and origin.in_dm:
        slack.post(str(origin.channel), reply, origin.thread)
    elif origin.wrote:
        slack.post_ephemeral(str(origin.channel), origin.user, reply, origin.thread)
    elif origin.response_url is None:
        slack.dm(origin.user, reply)
    elif overwrites or not _sent_in_thread(slack, origin, reply):
        slack.respond(origin.response_url, replace(reply, replace=overwrites))


def _sent_in_thread(slack: Delivery, origin: Origin, reply: Message) -> bool:
    """A reply through `response_url` may land outside the thread, but needs no membership."""
    if origin.thread is None:
        return False
    try:
        slack.post_ephemeral(str(origin.channel), origin.user, reply, origin.thread)
    except Refused:
        return False
    return True


def _send_picture(slack: Delivery, origin: Origin, picture: Picture, public: bool) -> None:
    """As a shared file, after the text.

    A private reply cannot share a file with its reader, and an image block makes Slack refuse the
    whole message for the seconds that it takes to process the upload.
    """
    try:
        if public:
            channel, thread = origin.channel, origin.thread or origin.message_ts
        else:
            channel, thread = slack.dm_channel(origin.user), None
        slack.upload(picture.filename, picture.data, channel, picture.caption, thread)
    except DeliveryError as error:
        log.warning("could not upload a picture: %s", error)
        deliver(slack, origin, message(say("no_picture")))
