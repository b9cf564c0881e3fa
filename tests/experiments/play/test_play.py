"""Free play, and what the server refuses."""

import json
import socket

import numpy as np
import pytest
from support import run_command, some_rounds, tiny_zoo
from toys import Reader

from refgame_agents import Zoo
from refgame_experiments.play.cast import Cast
from refgame_experiments.play.free import FreePlay
from refgame_experiments.play.hearing import hear
from refgame_experiments.play.server import create_app


class Player:
    def __init__(self, speakers, listeners=("toys:Reader",), zoo=None, hosts=()):
        cast = Cast(zoo or Zoo("shapes", preset="quick"), speakers, listeners)
        self.client = create_app(FreePlay(cast, "val", seed=0), hosts).test_client()
        self.state = {}

    def post(self, action, **message):
        return self.client.post(f"/api/{action}", json={"turn": self.state.get("turn")} | message)

    def __call__(self, action, **message):
        reply = self.post(action, **message)
        assert reply.status_code == 200, reply.json
        self.state = reply.json
        return self.state

    def begin(self, role, speaker=0, listener=0):
        return self("set_up", role=role, speaker=speaker, listener=listener, domain=0)


def test_a_listener_learns_nothing_of_the_target_before_choosing():
    player = Player(["toys:Reviser"])
    before = player.begin("listen")
    public = {"menus", "longestText", "turn", "setup", "won", "played", "utterance", "pictures"}
    assert before.keys() == public and before == player("look")
    assert [picture.keys() for picture in before["pictures"]] == [{"src"}] * 6
    assert player("say", text="which is it?") == before

    after = player("choose", choice=2)
    assert after["steps"][-1] == [before["utterance"], after["target"], 1]
    assert (after["won"], after["played"]) == (after["target"] == 2, 1)
    assert player("choose", choice=3) == after
    assert player("deal").keys() == public
    assert player("deal", turn=before["turn"])["turn"] == before["turn"] + 1


def test_a_speaker_that_learns_observes_each_choice_once():
    player, won = Player(["toys:Scorekeeper"]), 0
    player.begin("listen")
    for played in range(12):
        assert player.state["utterance"] == f"{won} of {played}"
        player("choose", choice=1)
        won += player("choose", choice=0)["target"] == 1
        player("deal")
    assert 0 < won == player.state["won"] < 12


def test_trained_agents_play_both_ways():
    player = Player(["audience-aware", "online"], ["domain", "general"], tiny_zoo())
    assert player("look")["menus"]["listener"] == ["farm", "sea", "general"]
    for speaker, has_steps in enumerate([True, False]):
        player.begin("listen", speaker)
        assert bool(player("choose", choice=1)["steps"]) == has_steps

    player.begin("speak")
    state = player("say", text="The cow, a crab")
    assert [(text, is_heard) for text, _, is_heard in state["words"]] == [
        *[("the", True), ("cow", True), (",", False)],
        *[("a", False), ("crab", False)],
    ]
    assert state["choice"] == np.argmax(state["scores"])
    assert player("say", text="\N{COW}" * state["longestText"])["played"] == 1


def test_a_word_helps_by_what_it_adds_to_the_targets_lead():
    zoo = Zoo("shapes", preset="quick")
    round_ = some_rounds(zoo, 1)
    nouns = [name.split("-")[2] for name in zoo.dataset.gallery.ids[round_.images[0]]]
    right, wrong = nouns[round_.target[0]], nouns[round_.target[0] - 1]
    listener = zoo.listener(Reader, "food")
    scores, words = hear(listener, zoo.dataset.gallery, round_, f"{right}, not {wrong}")
    assert scores.sum() == 2
    assert words == [(right, 1, True), (",", 0, False), ("not", 0, False), (wrong, -1, True)]
    _, words = hear(listener, zoo.dataset.gallery, round_, "红色")
    assert [word.text for word in words] == ["红", "色"]


def test_a_plug_ins_error_is_shown_and_the_game_goes_on():
    player = Player(["human", "toys:Broken"])
    before = player.begin("listen")
    reply = player.post("set_up", role="listen", speaker=1, listener=0, domain=0)
    assert reply.status_code == 500 and "toys.py, line" in reply.json["error"]
    assert player("look") == before


def test_bad_messages_change_nothing():
    player = Player(["human"])
    before = player.begin("speak")
    setup = {"role": "listen", "speaker": 0, "listener": 0, "domain": 0}
    for action, message, status in [
        ("set_up", setup | {"speaker": "toys:Broken"}, 400),
        ("set_up", setup | {"listener": -1}, 400),
        ("set_up", setup | {"domain": 6}, 400),
        ("say", {"text": "a\0b"}, 400),
        ("say", {"text": "a" * 201}, 400),
        ("say", {"text": "a" * 100_000}, 413),
        ("_begin", {}, 404),
    ]:
        assert player.post(action, **message).status_code == status, message
    assert player("look") == before


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8765", "Origin": "http://127.0.0.1:8765"}, 200),
        ({"Host": "[::1]:8765"}, 200),
        ({"Host": "lab.test", "Origin": "https://lab.test"}, 200),
        ({"Host": "other.test", "Origin": "http://other.test"}, 403),
        ({"Host": "localhost.other.test"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://localhost:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 403),
    ],
)
def test_only_the_games_own_page_may_post(headers, status):
    client = Player(["human"], hosts=["Lab.test"]).client
    headers = {"Content-Type": "application/json"} | headers
    assert client.post("/api/look", data=json.dumps({}), headers=headers).status_code == status
    assert client.get("/", headers={"Host": "other.test"}).status_code == 403


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--speakers=basline", "unknown speaker 'basline'"),
        ("--listeners=,", "at least one"),
        ("--split=nowhere", "unknown split"),
        ("--rounds=6", "--rounds needs --study"),
        ("--study=somewhere", "--dataset has no use with --study"),
        ("--host=0.0.0.0", "--allow-host"),
        ("--port=99999", "cannot listen"),
    ],
)
def test_a_mistake_gets_one_line(capsys, option, message):
    status, _, error = run_command(capsys, "play", "--dataset=shapes", "--port=0", option)
    assert status == 2 and message in error and error.count("\n") == 1


def test_a_port_in_use_is_reported(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = run_command(capsys, "play", f"--port={taken.getsockname()[1]}")
    assert status == 2 and "try another --port" in error


def test_the_command_listens_on_loopback(capsys, monkeypatch):
    addresses = []

    def look_and_stop(server):
        addresses.append(server.socket.getsockname())
        server.server_close()

    monkeypatch.setattr("werkzeug.serving.BaseWSGIServer.serve_forever", look_and_stop)
    status, out, _ = run_command(capsys, "play", "--dataset=shapes", "--port=0")
    [(host, port)] = addresses
    assert (status, host) == (0, "127.0.0.1") and f"http://127.0.0.1:{port}/" in out
