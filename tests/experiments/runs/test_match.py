"""What a match keeps of failed rounds, and what it says of a crash."""

import json

import numpy as np
import pytest
from support import tiny_zoo

from refgame_agents import Listener, Speaker
from refgame_agents.loading.loader import load
from refgame_env import RefgameError, Reply, Scores, rules
from refgame_experiments.runs.match import play_match
from refgame_experiments.runs.records import read_records, to_frame


class Wordy(Speaker):
    def speak(self, view):
        return ["word " * (300 if row % 4 == 1 else 1) for row in view.rounds.ids]


class Chatty(Listener):
    has_domain = False

    def listen(self, view):
        errors = [None, "no choice"] + [None] * (len(view) - 2)
        return Scores(np.zeros(view.images.shape), errors, [[Reply("A\ud83d", 9, 1)]] * len(view))


class Crashes(Speaker):
    def speak(self, view):
        raise MemoryError("no room")


def play(speaker, count):
    zoo = tiny_zoo()
    rounds = rules.deal(zoo.dataset.split("val")[:count], 0)
    return play_match(zoo, load(Speaker, speaker), load(Listener, Chatty), rounds)


def test_a_failed_round_is_lost_and_its_line_says_why(tmp_path, capsys):
    (path := tmp_path / "rounds.jsonl").write_bytes(play(Wordy, 4).lines)
    sound, unsaid, unread, _ = map(json.loads, path.read_bytes().splitlines())
    assert "error" not in sound and "game" not in sound
    assert sound["listener_replies"] == [{"text": "A?", "prompt_tokens": 9, "completion_tokens": 1}]
    assert unsaid["error"].startswith("speaker: an utterance may take 1024 bytes")
    assert unread["error"] == "listener: no choice"
    assert unsaid["choice"] is unread["choice"] is None

    frame = to_frame(read_records(path))
    assert frame.failed.tolist() == [False, True, True, False]
    assert not frame.correct[frame.failed].any()
    message = " ".join(capsys.readouterr().err.split())
    assert "Wordy" in message and "2 of 4" in message and unsaid["round_id"] in message


def test_a_crash_stops_the_match_and_names_the_agent_and_the_round():
    with pytest.raises(
        RefgameError, match=r"no room \(the speaker .*Crashes, in round val-farm-0-1"
    ):
        play(Crashes, 1)
