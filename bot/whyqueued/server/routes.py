"""The server's HTTP routes."""

import threading
from collections.abc import Callable, Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress.server import create_server

from whyqueued.config.slack import SlackConfig
from whyqueued.errors import UserError

_MAX_BODY = 1 << 20


def listen(config: SlackConfig, routes: dict[str, WSGIApplication]) -> None:
    """Serves until the process ends. `routes` is read on each request, so one can be withdrawn."""

    def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        route = routes.get(environ["PATH_INFO"])
        if route is None:
            return _text(start_response, "404 Not Found", "not found")
        try:
            return route(environ, start_response)
        except ValueError:
            # Bolt parses a body before it checks the signature.
            return _text(start_response, "400 Bad Request", "bad request")

    try:
        server = create_server(
            app,
            host=config.host,
            port=config.port,
            threads=8,
            connection_limit=500,
            asyncore_use_poll=True,
            max_request_body_size=_MAX_BODY,
        )
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot listen on {config.host}:{config.port}: {error}. "
            "Change slack.host or slack.port."
        ) from None
    threading.Thread(target=server.run, name="http", daemon=True).start()


def probe(problem: Callable[[], str | None]) -> WSGIApplication:
    def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        found = problem()
        return _text(
            start_response, "503 Service Unavailable" if found else "200 OK", found or "ok"
        )

    return app


def _text(start_response: StartResponse, status: str, body: str) -> list[bytes]:
    start_response(status, [("Content-Type", "text/plain; charset=utf-8")])
    return [f"{body}\n".encode()]
