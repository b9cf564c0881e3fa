"""The real downloader, against a loopback server with made-up files."""

import hashlib
import io
import pickle
import socket
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import run_command

from refgame_env import RefgameError
from refgame_env.data import download
from refgame_env.data.download import SOURCE_VARIABLE, fetch
from refgame_env.data.photobook import _DataUnpickler

FILES = {f"part/{name}.bin": name.encode() * 50_000 for name in "abc"}
FIRST, _, LAST = NAMES = list(FILES)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, server = self.path.removeprefix("/dataset/"), self.server
        server.requests[name] += 1
        if name not in server.files:
            self.send_error(404)
            return
        body = server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:1000] if server.requests[name] <= server.cuts[name] else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def _direct_and_impatient(monkeypatch, empty_home):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pauses = [0] * len(download._PAUSES_BEFORE_ATTEMPTS)
    monkeypatch.setattr(download, "_PAUSES_BEFORE_ATTEMPTS", pauses)


@pytest.fixture
def made_up_checksums(monkeypatch):
    checksums = {name: hashlib.sha256(body).hexdigest() for name, body in FILES.items()}
    monkeypatch.setattr(download, "checksums", lambda: checksums)


@pytest.fixture
def server(monkeypatch, made_up_checksums):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.cuts = dict(FILES), Counter(), Counter()
        monkeypatch.setenv(SOURCE_VARIABLE, f"http://127.0.0.1:{server.server_port}/dataset/")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def fetched():
    return dict(zip(NAMES, (path.read_bytes() for path in fetch(NAMES)), strict=True))


def assert_names_both_ways_out(message):
    assert SOURCE_VARIABLE in message
    assert "--dataset shapes" in message
    assert len(message.splitlines()) == 1


def test_files_are_downloaded_once_and_again_only_if_damaged(server):
    assert fetched() == fetched() == FILES
    assert server.requests == Counter(NAMES)
    fetch([LAST])[0].write_bytes(b"damaged")
    assert fetched() == FILES
    assert server.requests == Counter([*NAMES, LAST])


@pytest.mark.parametrize("name", [FIRST, LAST])
def test_a_retry_survives_a_cut_connection(server, name):
    server.cuts[name] = 1
    assert fetched() == FILES
    assert server.requests[name] == 2


@pytest.mark.parametrize("problem", ["checksum", "404", "connection failed"])
def test_a_file_that_never_arrives_whole_is_named_and_not_kept(server, empty_home, problem):
    if problem == "checksum":
        server.files[LAST] = b"something else"
    elif problem == "404":
        del server.files[LAST]
    else:
        server.cuts[LAST] = 99
    with pytest.raises(RefgameError, match=f"{LAST}: .*{problem}") as caught:
        fetch(NAMES)
    assert_names_both_ways_out(str(caught.value))
    assert {path.name for path in (empty_home / "photobook/part").iterdir()} == {"a.bin", "b.bin"}


def test_with_no_server_the_command_names_both_ways_out(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        port = listening.getsockname()[1]
    monkeypatch.setenv(SOURCE_VARIABLE, f"http://127.0.0.1:{port}")
    status, out, err = run_command(capsys, "data")
    assert (status, out) == (2, "")
    assert_names_both_ways_out(err)


def test_a_server_that_never_answers_is_given_up_on(monkeypatch, made_up_checksums):
    monkeypatch.setattr(download, "_READ_TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(SOURCE_VARIABLE, f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(RefgameError, match="did not answer"):
            fetch(NAMES)


def test_a_folder_is_read_in_place_and_checked(tmp_path, monkeypatch, made_up_checksums):
    monkeypatch.setenv(SOURCE_VARIABLE, str(tmp_path))
    with pytest.raises(RefgameError, match="is missing"):
        fetch([FIRST])
    (tmp_path / "part").mkdir()
    (tmp_path / FIRST).write_bytes(b"something else")
    with pytest.raises(RefgameError, match="does not match its checksum"):
        fetch([FIRST])
    (tmp_path / FIRST).write_bytes(FILES[FIRST])
    assert fetch([FIRST]) == [tmp_path / FIRST]


def test_the_unpickler_reads_data_and_refuses_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    data = defaultdict(None, {(1, "a"): {"target": [0]}})
    assert _DataUnpickler(io.BytesIO(pickle.dumps(data))).load() == data
    with pytest.raises(pickle.UnpicklingError, match="open has no place"):
        _DataUnpickler(io.BytesIO(pickle.dumps(Trap()))).load()
    assert not (tmp_path / "ran").exists()
