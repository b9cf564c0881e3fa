"""A person's game with an agent: what the agent is told, and what happens when it fails."""

import numpy as np
import pytest
from support import tiny_dataset

from refgame_env import AgentError, Scores, Utterances
from refgame_env.game.schedule import GameStream
from refgame_env.game.utterances import Reply
from refgame_experiments.play.live_game import LiveGame

DATASET = tiny_dataset()


def game_with(**partner):
    """Two repetitions of three pictures."""
    return LiveGame(DATASET, GameStream(DATASET.split("val"), 0, 2).take(1), **partner)


class Rememberer:
    """Says and notes how long the history is. Its call number `crash` raises an error."""

    def __init__(self, crash=None):
        self.calls, self.crash = [], crash

    def note(self, *call):
        self.calls.append(call)
        if len(self.calls) == self.crash:
            raise OSError("the line is down")

    def speak(self, view):
        self.note("speak", len(view.history[0]))
        return [str(len(view.history[0]))]

    def listen(self, view):
        self.note("listen", *{len(history) for history in view.history})
        return np.zeros(view.images.shape)


class Learner(Rememberer):
    def reset(self):
        self.note("reset")

    def observe(self, view, _, choices):
        self.note("observe", len(view.history[0]), *choices)


def move(game):
    return game.choose(0) if game.can_choose else game.say("that one")


@pytest.mark.parametrize(("role", "action"), [("speaker", "speak"), ("listener", "listen")])
def test_a_partner_that_learns_gets_each_round_once_with_its_history(role, action):
    agent = Learner()
    game = game_with(**{role: agent})
    while move(game) or not game.is_over:
        assert not game.can_say and not game.can_choose
        assert game.shown()["progress"]["byPicture"] is None
        game.deal()
    rounds = [call for n in range(6) for call in [(action, n), ("observe", n, 0)]]
    assert agent.calls == [("reset",), *rounds]
    assert [len(said) for _, said in game.shown()["progress"]["byPicture"]] == [2, 2, 2]


def test_other_words_are_tried_on_the_same_history_and_never_enter_it():
    game = game_with(listener=(agent := Rememberer()))
    for number in range(2):
        agent.calls.clear()
        game.say("first words")
        game.say("other words")
        assert set(agent.calls) == {("listen", number)}
        assert [effect.word for effect in game.shown()["words"]] == ["other", "words"]
        game.deal()
    game.say("last")
    assert [past.utterance for past in game.played[-1].history[0]] == ["first words"] * 2


@pytest.mark.parametrize("role", ["speaker", "listener"])
@pytest.mark.parametrize("crash", [4, 5])
def test_a_partners_crash_neither_skips_nor_doubles_a_round(role, crash):
    game, crashes = game_with(**{role: Learner(crash)}), 0
    while not game.is_over:
        try:
            game.deal() if game.is_answered else move(game)
        except AgentError:
            crashes += 1
    expected = GameStream(DATASET.split("val"), 0, 2).take(1)
    assert [state.rounds.keys for state in game.played] == [rounds.keys for rounds in expected]
    assert crashes == 1 and [len(state.history[0]) for state in game.played] == [*range(6)]


class ChatModel(Rememberer):
    def __init__(self, error):
        super().__init__()
        self.error = error

    def speak(self, view):
        return Utterances([""], errors=[self.error])

    def listen(self, view):
        return Scores(super().listen(view), [self.error], [[Reply("hm", 1, 1)]])


@pytest.mark.parametrize("role", ["speaker", "listener"])
def test_a_partners_bad_answer_loses_the_round_and_is_shown(role):
    game = game_with(**{role: ChatModel("it refused")})
    if game.can_say:
        game.say("that one")
    shown = game.shown()
    assert (shown["won"], shown["played"]) == (0, 1) and "it refused" in shown["error"]
    assert "scores" not in shown and not game.can_choose


def test_a_chat_model_is_asked_once_for_each_try():
    game_with(listener=(agent := ChatModel(None))).say("a few words")
    assert len(agent.calls) == 1
