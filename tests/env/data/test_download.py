"""The real downloader, against a loopback server with made-up files."""

import hashlib
import io
import os
import pickle
import socket
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import run_command

from refgame_env import RefgameError
from refgame_env.data import connection
from refgame_env.data.download import Source
from refgame_env.data.photobook import _DataUnpickler

FILES = {f"part/{name}.bin": name.encode() * 50_000 for name in "abc"}
FIRST, SECOND, LAST = NAMES = list(FILES)
SOURCE = Source("toy", "http://127.0.0.1/upstream")
SOURCE.checksums = {name: hashlib.sha256(body).hexdigest() for name, body in FILES.items()}


class Handler(BaseHTTPRequestHandler):
    """Answers each request for a file with the next of its `server.mishaps`, then properly."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        name, server = self.path.removeprefix("/dataset/"), self.server
        server.requests[name] += 1
        server.clients.add(self.client_address)
        mishap = server.mishaps[name].pop(0) if server.mishaps[name] else None
        self.close_connection = mishap in ("stall", "hang up", "cut", "stall part-way")
        if mishap == "stall":
            server.finished.wait()
        if mishap in ("stall", "hang up"):
            return
        status, wait = mishap if isinstance(mishap, tuple) else (200, None)
        body = FILES[name] if status == 200 and mishap != "other content" else b"no"
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if wait:
            self.send_header("Retry-After", str(wait))
        self.end_headers()
        self.wfile.write(body[:1000] if self.close_connection else body)
        if mishap == "stall part-way":
            server.finished.wait()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def _direct_and_impatient(monkeypatch, empty_home):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(connection, "_BACKOFF", 0)


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.mishaps, server.clients = Counter(), defaultdict(list), set()
        server.finished = threading.Event()
        monkeypatch.setenv("REFGAME_TOY_SOURCE", f"http://127.0.0.1:{server.server_port}/dataset/")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.finished.set()
        server.shutdown()


def fetched():
    return dict(zip(NAMES, (path.read_bytes() for path in SOURCE.fetch(NAMES)), strict=True))


def test_files_come_over_one_connection_and_again_only_if_damaged(server):
    assert fetched() == fetched() == FILES
    assert (server.requests, len(server.clients)) == (Counter(NAMES), 1)
    SOURCE.fetch([LAST])[0].write_bytes(b"damaged")
    assert fetched() == FILES
    assert server.requests == Counter([*NAMES, LAST])


def test_a_download_outlasts_a_rate_limit_stalls_and_cuts(server, monkeypatch, capsys):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    monkeypatch.setattr(connection, "_READ_TIMEOUT", 0.5)
    server.mishaps[FIRST] = [(429, 60), "stall", "cut"]
    server.mishaps[SECOND] = ["hang up", "stall part-way", "other content"]
    server.mishaps[LAST] = [(503, None), (429, 7), (429, None), (429, 7)]
    assert fetched() == FILES
    assert waits == [60, 7, 7]
    assert "waiting 60 s" in capsys.readouterr().err


@pytest.mark.parametrize("mishap", [(403, 1), (408, None), (429, 1.5), (429, "soon")])
def test_other_ways_to_ask_for_patience_are_understood(server, monkeypatch, mishap):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    server.mishaps[FIRST] = [mishap]
    assert fetched() == FILES


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        ("other content", "checksum"),
        ((404, None), "answered 404"),
        ((403, None), "answered 403"),
        ((429, None), "answered 429"),
        ((429, 3600), "in 60 minutes"),
        ("cut", "part-way"),
        ("hang up", "did not answer"),
    ],
)
def test_a_file_that_never_arrives_is_named_and_a_rerun_resumes(server, empty_home, mishap, cause):
    server.mishaps[LAST] = [mishap] * 99
    with pytest.raises(RefgameError, match=f"{LAST}: .*{cause}.*rerun resumes.*TOY_SOURCE"):
        SOURCE.fetch(NAMES)
    assert {path.name for path in (empty_home / "toy/part").iterdir()} == {"a.bin", "b.bin"}
    server.mishaps.clear()
    assert fetched() == FILES
    assert server.requests[FIRST] == 1


def test_with_no_server_the_command_fails_without_waiting(monkeypatch, capsys):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    monkeypatch.setattr(connection, "_BACKOFF", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("REFGAME_PHOTOBOOK_SOURCE", url)
        status, out, err = run_command(capsys, "data")
    assert (status, out, waits, len(err.splitlines())) == (2, "", [], 1)
    assert "REFGAME_PHOTOBOOK_SOURCE" in err
    assert "--dataset shapes" in err


def test_files_get_the_umasks_mode(server):
    usual = os.umask(0o002)
    try:
        [path] = SOURCE.fetch([FIRST])
    finally:
        os.umask(usual)
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o664, 0o775)


def test_a_full_disk_names_the_file(server, monkeypatch):
    def full(path, content):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", full)
    with pytest.raises(RefgameError, match=r"cannot write .*a\.bin: No space left"):
        SOURCE.fetch(NAMES)


def test_a_folder_is_read_in_place_and_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("REFGAME_TOY_SOURCE", str(tmp_path))
    with pytest.raises(RefgameError, match="is missing"):
        SOURCE.fetch([FIRST])
    (tmp_path / "part").mkdir()
    (tmp_path / FIRST).write_bytes(b"something else")
    with pytest.raises(RefgameError, match="does not match its checksum"):
        SOURCE.fetch([FIRST])
    (tmp_path / FIRST).write_bytes(FILES[FIRST])
    assert SOURCE.fetch([FIRST]) == [tmp_path / FIRST]


def test_the_unpickler_reads_data_and_refuses_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    data = defaultdict(None, {(1, "a"): {"target": [0]}})
    assert _DataUnpickler(io.BytesIO(pickle.dumps(data))).load() == data
    with pytest.raises(pickle.UnpicklingError, match="open has no place"):
        _DataUnpickler(io.BytesIO(pickle.dumps(Trap()))).load()
    assert not (tmp_path / "ran").exists()
