"""The server: one page, and its actions as JSON posts that only that page can make."""

import socket
import threading
from collections.abc import Callable, Collection
from typing import Any, Protocol, get_type_hints
from urllib.parse import urlsplit

import flask
import msgspec
import waitress.server
from werkzeug.exceptions import HTTPException

from refgame_env import AgentError
from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import note
from refgame_experiments.commands.mistakes import exits_as_errors, explain
from refgame_experiments.render.glossary import TERMS
from refgame_experiments.web.pages import read_source, render_page

State = dict[str, Any]
"""All that the page should show."""
Action = Callable[[Any], State]
"""Its argument's annotation is a `msgspec.Struct`, against which the server checks a post."""

IDLE_SECONDS = 30
"""A connection that sends and takes nothing for this long is closed."""
_CONNECTIONS = 500
"""A browser holds one or two. Windows can watch no more than 512 sockets."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LARGEST_MESSAGE = 16_384
_OTHER_PAGE = "This page does not fit what the server now runs. Reload it."
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Session(Protocol):
    """Free play or a study. `page` names its template and its script."""

    page: str

    def actions(self) -> dict[str, Action]: ...


def create_app(
    session: Session, hosts: Collection[str] = (), traceback: bool = False
) -> flask.Flask:
    """It answers to the loopback names and to `hosts`."""
    app = flask.Flask(__name__, static_folder=None)
    names = {*_LOOPBACK, *(host.lower() for host in hosts)}
    scripts = ["play/client.js", f"play/{session.page}.js"]
    page = render_page(f"play/{session.page}.html", "play/play.css", scripts, terms=TERMS)
    actions, one_at_a_time, request = session.actions(), threading.Lock(), flask.request

    @app.before_request
    def refuse_other_sites() -> None:
        # Another site can point its own name at this machine, but cannot fake the Host header.
        if urlsplit(f"//{request.host}").hostname not in names:
            flask.abort(403, "This server does not go by that name; see --allow-host.")
        if request.method == "POST":
            origin = request.origin or f"//{request.host}"
            if origin.partition("//")[2] != request.host or not request.is_json:
                flask.abort(403, "Only the game's own page may post here.")

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def show_page() -> str:
        return page

    @app.get("/offline.js")
    def show_service_worker() -> flask.Response:
        return flask.Response(read_source("play/offline.js"), mimetype="text/javascript")

    @app.post("/api/<name>")
    def act(name: str) -> flask.Response:
        if name not in actions:
            flask.abort(404, _OTHER_PAGE)
        kind, _ = get_type_hints(actions[name]).values()
        try:
            message = msgspec.json.decode(request.get_data(), type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            flask.abort(400, f"{_OTHER_PAGE} ({error})")
        with one_at_a_time, exits_as_errors():
            return _reply(actions[name](message))

    @app.errorhandler(Exception)
    def report(error: Exception) -> flask.Response:
        if isinstance(error, HTTPException):
            return _reply({"error": error.description}, error.code or 500)
        explanation = explain(error)
        if traceback or not explanation:
            app.logger.exception("%s failed", request.path)
        else:
            note(explanation)
        status = (
            400 if isinstance(error, RefgameError) and not isinstance(error, AgentError) else 500
        )
        return _reply({"error": explanation or "The server failed; its terminal says why."}, status)

    return app


def claim(host: str, port: int) -> socket.socket:
    """Take the address before any long work. Port 0 is any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise RefgameError(
            f"cannot listen on {host}, port {port}: {error}; try another --port or --host"
        ) from None


def server_on(address: socket.socket, app: flask.Flask) -> waitress.server.BaseWSGIServer:
    """Its `run()` serves until Ctrl-C."""
    server = waitress.server.create_server(
        app,
        sockets=[address],
        threads=8,
        connection_limit=_CONNECTIONS,
        channel_timeout=IDLE_SECONDS,
        cleanup_interval=1,
        max_request_body_size=_LARGEST_MESSAGE,
        asyncore_use_poll=True,
    )
    assert isinstance(server, waitress.server.BaseWSGIServer)  # as there is one socket
    return server


def require_candidate(choice: int, count: int) -> int:
    if not 0 <= choice < count:
        raise RefgameError(f"there is no choice {choice} among {count}")
    return choice


def _reply(content: object, status: int = 200) -> flask.Response:
    return flask.Response(msgspec.json.encode(content), status, mimetype="application/json")
