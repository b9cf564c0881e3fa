"""The server, over real sockets on loopback."""

import json
import re
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException

import pytest
from toys import copy_of_run

from refgame_experiments.play.design import prepare_study
from refgame_experiments.play.study import Study
from refgame_experiments.play.study_files import Design, read_answers, read_participants

pytest_plugins = ["browser"]
PEOPLE, ROUNDS, SECONDS = 100, 6, 120


@pytest.fixture
def study(tmp_path, tmp_path_factory):
    run = copy_of_run(tmp_path / "run", tmp_path_factory)
    prepare_study(tmp_path / "study", Design(str(run), ["human", "toys:Heckler"], ROUNDS))
    return tmp_path / "study"


@contextmanager
def serving(study, port):
    """Runs the command, and yields its port. It ends by SIGKILL."""
    command = [sys.executable, "-m", "refgame_experiments", "play", f"--study={study}"]
    with subprocess.Popen([*command, f"--port={port}"], stdout=subprocess.PIPE, text=True) as child:
        try:
            yield int(re.search(r":(\d+)/", child.stdout.readline())[1])
        finally:
            child.kill()


def test_a_hundred_participants_at_once_lose_nothing_when_the_server_is_killed(study):
    deadline = time.monotonic() + SECONDS
    all_connected = threading.Barrier(PEOPLE, timeout=SECONDS / 2)
    time_to_kill, is_killed = threading.Event(), threading.Event()
    acknowledged, interrupted, servers = [], set(), set()

    def take_part(number):
        def post(action, **message):
            """Repeats it until it is answered, as the page does."""
            body = json.dumps({"participant": f"p{number}", **message})
            while time.monotonic() < deadline:
                try:
                    line.request(
                        "POST", f"/api/{action}", body, {"Content-Type": "application/json"}
                    )
                    reply = line.getresponse()
                    state = json.loads(reply.read())
                except (OSError, HTTPException):
                    interrupted.add(number)
                    line.close()
                    time.sleep(0.5)
                else:
                    assert reply.status == 200, state
                    servers.add(reply.headers["Server"])
                    return state
            raise TimeoutError

        with closing(HTTPConnection("127.0.0.1", port, timeout=SECONDS / 2)) as line:
            state = post("join")
            all_connected.wait()
            for position in range(ROUNDS):
                assert state["trial"]["position"] == position  # no round is asked twice
                if position == ROUNDS - 1:
                    is_killed.wait(SECONDS)
                choice, key = (number + position) % 6, state["trial"]["key"]
                state = post("answer", key=key, position=position, choice=choice, response_ms=900)
                acknowledged.append((f"p{number}", position, choice))
                if len(acknowledged) >= 2 * PEOPLE:
                    time_to_kill.set()

    with ThreadPoolExecutor(PEOPLE) as pool:
        with serving(study, 0) as port:
            people = pool.map(take_part, range(PEOPLE))
            time_to_kill.wait(SECONDS)
        is_killed.set()
        with serving(study, port):
            list(people)

    answers = read_answers(study)
    assert sorted((a.participant, a.position, a.choice) for a in answers) == sorted(acknowledged)
    assert len(answers) == PEOPLE * ROUNDS and len(read_participants(study)) == PEOPLE
    assert set(Counter((a.round_id, a.speaker) for a in answers).values()) == {PEOPLE // 2}
    assert len(interrupted) == PEOPLE and servers == {"waitress"}


def test_a_request_that_stops_halfway_is_dropped(study, serve, monkeypatch):
    monkeypatch.setattr("refgame_experiments.play.server.IDLE_SECONDS", 1)
    with socket.create_connection(("127.0.0.1", serve(Study(study)).port), timeout=30) as line:
        line.sendall(b"POST /api/look HTTP/1.1\r\nHost: localhost\r\n")
        line.sendall(b"Content-Type: application/json\r\nContent-Length: 9\r\n\r\n{")
        assert line.recv(1) == b""


def test_a_message_past_the_limit_is_refused_unread(study, serve):
    with closing(HTTPConnection("127.0.0.1", serve(Study(study)).port, timeout=30)) as line:
        line.request("POST", "/api/look", headers={"Content-Length": "100000"})
        assert line.getresponse().status == 413
