"""The server: one page, and its actions as JSON posts that only that page can make."""

import socket
import threading
from collections.abc import Collection
from typing import Protocol, get_type_hints
from urllib.parse import urlsplit

import flask
import msgspec
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server, select_address_family

from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import note
from refgame_experiments.commands.mistakes import explain
from refgame_experiments.play.messages import Action
from refgame_experiments.web.pages import render_page

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LARGEST_MESSAGE = 16_384
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Game(Protocol):
    page: str

    def actions(self) -> dict[str, Action]: ...


def create_app(game: Game, hosts: Collection[str] = (), traceback: bool = False) -> flask.Flask:
    """It answers to the loopback names and to `hosts`."""
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_MESSAGE
    names = {*_LOOPBACK, *(host.lower() for host in hosts)}
    scripts = ["play/client.js", f"play/{game.page}.js"]
    page = render_page(f"play/{game.page}.html", "play/play.css", scripts)
    actions, one_at_a_time, request = game.actions(), threading.Lock(), flask.request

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

    @app.post(f"/api/<any({','.join(actions)}):name>")
    def act(name: str) -> flask.Response:
        kind, _ = get_type_hints(actions[name]).values()
        try:
            message = msgspec.json.decode(request.get_data(), type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            flask.abort(400, str(error))
        with one_at_a_time:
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
        status = 400 if isinstance(error, RefgameError) else 500
        return _reply({"error": explanation or "The server failed; its terminal says why."}, status)

    return app


def claim(host: str, port: int) -> socket.socket:
    """Take the address before any long work. Port 0 is any free one."""
    try:
        return socket.create_server((host, port), family=select_address_family(host, port))
    except (OSError, OverflowError, TypeError) as error:
        raise RefgameError(
            f"cannot listen on {host}, port {port}: {error}; try another --port or --host"
        ) from None


def server_on(address: socket.socket, app: flask.Flask) -> BaseWSGIServer:
    host, port, *_ = address.getsockname()
    return make_server(host, port, app, threaded=True, request_handler=_Quiet, fd=address.fileno())


class _Quiet(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A line for every click would bury what the terminal has to say."""


def _reply(content: object, status: int = 200) -> flask.Response:
    return flask.Response(msgspec.json.encode(content), status, mimetype="application/json")
