"""An OpenAI-compatible server on loopback that answers as it is told to, and keeps what it got."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class Response(NamedTuple):
    body: Any
    """Sent as JSON, unless it is bytes."""
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()


def completion(text: str | None, finish_reason: str = "stop", **message: str) -> Response:
    choice = {"message": {"content": text, **message}, "finish_reason": finish_reason}
    return Response({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 3}})


def failure(status: int, message: str = "", retry_after: float = 0.01, code: str = "") -> Response:
    body = {"error": {"message": message, "code": code}}
    return Response(body, status, (("Retry-After", str(retry_after)),))


class MockChat(ThreadingHTTPServer):
    """`answer` gets a request's body and its number, from 0. Use the server in a `with`."""

    request_queue_size = 256

    def __init__(self, answer: Callable[[dict[str, Any], int], Response]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = answer
        self.bodies: list[dict[str, Any]] = []
        self.headers: list[Any] = []
        self.under_way = self.most_at_once = 0
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *details: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that was killed, or that gave up waiting, is expected."""


class _Handler(BaseHTTPRequestHandler):
    server: MockChat
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            number = len(server.bodies)
            server.bodies.append(body)
            server.headers.append(self.headers)
            server.under_way += 1
            server.most_at_once = max(server.most_at_once, server.under_way)
        is_known = self.path == "/v1/chat/completions"
        reply, status, headers = server.answer(body, number) if is_known else failure(404)
        with server.lock:
            server.under_way -= 1
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for header in ("Content-Type", "application/json"), *headers:
            self.send_header(*header)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments: object) -> None:
        pass
