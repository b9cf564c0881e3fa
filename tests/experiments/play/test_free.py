"""Free play, and what the server refuses."""

import json
import socket

import numpy as np
import pytest
from support import run_command, some_rounds, tiny_dataset, tiny_zoo
from toys import Reader

from refgame_agents import Zoo
from refgame_env import Chain, Dataset, Mention, Utterances, rules
from refgame_experiments.play.free import EVERY_DOMAIN, FreePlay
from refgame_experiments.play.partners import Partners
from refgame_experiments.play.server import create_app
from refgame_experiments.play.word_effects import word_effects


class Player:
    def __init__(self, speakers, listeners=("toys:Reader",), zoo=None, hosts=()):
        self.partners = Partners(zoo or Zoo("shapes", preset="quick"), speakers, listeners)
        self.client = create_app(FreePlay(self.partners, "val", seed=0), hosts).test_client()
        self.state = {}

    def post(self, action, **message):
        return self.client.post(f"/api/{action}", json={"turn": self.state.get("turn")} | message)

    def __call__(self, action, **message):
        reply = self.post(action, **message)
        assert reply.status_code == 200, reply.json
        self.state = reply.json
        return self.state

    def setup(self, role, speaker=0, listener=0):
        speaker, listener = [*self.partners.speakers][speaker], [*self.partners.listeners][listener]
        return {"role": role, "speaker": speaker, "listener": listener, "domain": EVERY_DOMAIN}

    def begin(self, *choices):
        return self("set_up", **self.setup(*choices))

    def is_refused(self, action, **message):
        """With a reason, and with nothing changed."""
        before, after = self("look"), self(action, **message)
        return after["notice"] and after | {"notice": None} == before


def test_a_listener_learns_nothing_of_the_target_before_choosing():
    player = Player(["toys:Reviser"])
    before = player.begin("listen")
    public = {"server", "turn", "dealtAt", "notice", "menus", "longestText", "setup", "won"}
    public |= {"played", "utterance", "pictures", "canSay"}
    assert before.keys() == public and before == player("look")
    assert [picture.keys() for picture in before["pictures"]] == [{"src"}] * 6
    assert player.is_refused("say", text="which is it?") and player.is_refused("deal")

    after = player("choose", choice=2)
    assert after["steps"][-1] == [before["utterance"], after["target"], 1]
    assert (after["won"], after["played"]) == (after["target"] == 2, 1)
    assert player.is_refused("choose", choice=3)
    assert player("deal").keys() == public
    assert player.is_refused("deal", turn=before["turn"])


def test_a_speaker_that_learns_observes_each_choice_once():
    player, won = Player(["toys:Scorekeeper"]), 0
    player.begin("listen")
    for played in range(12):
        assert player.state["utterance"] == f"{won} of {played}"
        player("choose", choice=1)
        won += player("choose", choice=0)["target"] == 1
        player("deal")
    assert 0 < won == player.state["won"] < 12


def test_a_recorded_game_is_played_whole_and_in_order():
    texts = ["the brown cow", "a pink pig", "pig", "cow"]
    targets = zip(texts, [0, 1, 1, 0], strict=True)
    mentions = [Mention(text, text, [0, 1, 2], target) for text, target in targets]
    chains, gallery = [Chain("val", "farm", mentions)], tiny_dataset().gallery
    dataset = Dataset("recorded", gallery, chains, "recorded", repetition=[1, 1, 2, 2])
    player = Player(None, zoo=Zoo(dataset, preset="quick"))
    heard = [player.begin("listen")["utterance"]]
    while not player("choose", choice=0)["progress"]["byPicture"]:
        heard.append(player("deal")["utterance"])
    assert heard == texts
    assert [row[2:] for row in player.state["progress"]["byRepetition"]] == [[2, 3], [2, 1]]
    assert player("deal")["progress"]["round"] == 1


def test_speakers_do_not_practise_with_the_listener_that_a_person_teaches():
    partners = Partners(tiny_zoo(), ["human"], ["toys:Reader"])
    taught = partners.listener("toys:Reader: farm")
    assert taught is partners.listener("toys:Reader: farm")
    assert taught is not partners.zoo.listener("toys:Reader", "farm")


def test_trained_agents_play_both_ways():
    player = Player(["audience-aware", "online"], ["domain", "general"], tiny_zoo())
    assert [*player.partners.listeners] == ["domain: farm", "domain: sea", "general"]
    for speaker, has_steps in enumerate([True, False]):
        player.begin("listen", speaker)
        assert bool(player("choose", choice=1).get("steps")) == has_steps

    player.begin("speak")
    state = player("say", text="The cow, a crab")
    assert [word for word, *_, is_unknown in state["words"] if is_unknown] == [",", "a", "crab"]
    assert all(moves_scores for _, _, moves_scores, _ in state["words"])
    assert state["choice"] == np.argmax(state["scores"])
    assert player("say", text="\N{COW}" * state["longestText"])["played"] == 1


def test_a_word_helps_by_what_it_adds_to_the_targets_lead():
    zoo = Zoo("shapes", preset="quick")
    round_ = some_rounds(zoo, 1)
    nouns = [name.split("-")[2] for name in zoo.dataset.gallery.ids[round_.images[0]]]
    right, wrong = nouns[round_.target[0]], nouns[round_.target[0] - 1]
    listener = zoo.listener(Reader, "food")

    def score(texts):
        images = round_.images.repeat(len(texts), axis=0)
        return rules.listen(listener, zoo.dataset.gallery, images, Utterances(texts))

    effects = [e[:3] for e in word_effects(score, f"{right}, not {wrong}", round_.target[0])]
    assert effects == [(right, 1, True), (",", 0, False), ("not", 0, False), (wrong, -1, True)]
    assert [effect.word for effect in word_effects(score, "红色", 0)] == ["红", "色"]


def test_free_play_opens_on_a_model_and_describes_every_partner():
    partners = Partners(Zoo("shapes", preset="quick"))
    assert (next(iter(partners.speakers)), next(iter(partners.listeners))) == (
        "baseline",
        "general",
    )
    assert all([*partners.speakers.values(), *partners.listeners.values()])


def test_a_plug_ins_error_is_shown_and_the_game_goes_on():
    player = Player(["human", "toys:Broken"])
    before = player.begin("listen")
    reply = player.post("set_up", **player.setup("listen", 1))
    assert reply.status_code == 500 and "toys.py, line" in reply.json["error"]
    assert player("look") == before


def test_bad_messages_change_nothing():
    player = Player(["human"])
    before = player.begin("speak")
    for menu in "speaker", "listener", "domain":
        assert player.is_refused("set_up", **player.setup("listen") | {menu: "toys:Broken"})
    for blank in "", "   ", "\t\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{IDEOGRAPHIC SPACE}":
        assert player.is_refused("say", text=blank)
    for action, message, status in [
        ("set_up", player.setup("watch"), 400),
        ("say", {"text": "a\0b"}, 400),
        ("say", {"text": "a" * 201}, 400),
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
        ("--repetitions=0", "at least 1"),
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
        server.task_dispatcher.shutdown()
        server.close()

    monkeypatch.setattr("waitress.server.BaseWSGIServer.run", look_and_stop)
    status, out, _ = run_command(capsys, "play", "--dataset=shapes", "--port=0")
    [(host, port)] = addresses
    assert (status, host) == (0, "127.0.0.1") and f"http://127.0.0.1:{port}/" in out
