"""The two ways in which Slack reaches the app."""

import logging
import re
import threading
import time
from typing import Protocol
from wsgiref.types import WSGIApplication

from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_bolt.adapter.wsgi import SlackRequestHandler
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from whyqueued.server.tokens import raise_if_refused

log = logging.getLogger(__name__)

EVENTS_PATH = "/slack/events"
_REFRESH = re.compile(r'"type":\s*"disconnect"')
_RETRY_SECONDS = 3
# A Service keeps sending to a pod for a moment after it is told to stop.
_LINGER_SECONDS = 3


class Transport(Protocol):
    @property
    def connected(self) -> bool: ...
    def open(self, stopping: threading.Event) -> None: ...
    def close(self) -> None: ...


class Http:
    connected = True

    def __init__(self, app: App, routes: dict[str, WSGIApplication]) -> None:
        self._routes = routes
        routes[EVENTS_PATH] = SlackRequestHandler(app, EVENTS_PATH)

    def open(self, stopping: threading.Event) -> None:
        """The route is served from the start; readiness decides when requests come."""

    def close(self) -> None:
        time.sleep(_LINGER_SECONDS)
        del self._routes[EVENTS_PATH]


class SocketMode:
    """Once it has connected, the SDK reconnects by itself."""

    def __init__(self, app: App, app_token: str, client: WebClient) -> None:
        self._socket = SocketModeHandler(
            app, app_token, web_client=client, ping_interval=_RETRY_SECONDS
        ).client
        self._socket.on_message_listeners.append(self._hasten_refresh)

    def _hasten_refresh(self, frame: str) -> None:
        """The SDK would read the new socket only after 3 s more on the old: too late to answer."""
        session = self._socket.current_session
        if _REFRESH.search(frame) and session and session.sock:
            session.sock.settimeout(0.1)

    @property
    def connected(self) -> bool:
        return self._socket.is_connected()

    def open(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                self._socket.connect()
            except (SlackApiError, OSError) as error:
                raise_if_refused(error, "app_token")
                log.warning("cannot reach Slack yet: %s", type(error).__name__)
                stopping.wait(_RETRY_SECONDS)
            else:
                return

    def close(self) -> None:
        self._socket.close()
