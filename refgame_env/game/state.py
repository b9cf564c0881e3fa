"""The rules of the game, as pure functions of a batched state.

The speaker sees some candidates and which is the target, and says something. The listener sees
the candidates and hears the text, and chooses one. Both get 1 if it is the target and 0 if not,
and both then learn the target and the choice. In a game, they remember all its earlier rounds.

    state = init(rounds)
    state = step(state, speaker.speak(observe(state, SPEAKER, gallery)))
    state = step(state, listener.listen(observe(state, LISTENER, gallery)))
    state.rewards
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.gallery import Gallery
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import NO_CHOICE, Scores, Utterances, failed_rows
from refgame_env.game.views import Exchange, History, ListenerView, SpeakerView

SPEAKER, LISTENER = "speaker_0", "listener_0"

Action = Utterances | Scores | NDArray[np.int64]
"""The speaker's utterances; the listener's scores, or just its choices [B]."""


class State(NamedTuple):
    """One round in each of B games, and how far it has got."""

    rounds: Rounds
    history: Sequence[History] | None
    """Each game's rounds before this one. None if the rounds belong to no games."""
    turn: str | None
    """SPEAKER, then LISTENER, then None."""
    utterances: Utterances | None = None
    choices: NDArray[np.int64] | None = None
    scores: Scores | None = None

    @property
    def rewards(self) -> NDArray[np.float64]:
        """[B] what both players get."""
        return reward(self.rounds.target, self.choices)

    @property
    def errors(self) -> list[str | None] | None:
        """For each round, None or who failed it and why. None if no round failed."""
        spoken = self.utterances and self.utterances.errors
        heard = self.scores and self.scores.errors
        if not spoken and not heard:
            return None
        none: list[str | None] = [None] * len(self.rounds)
        return [
            f"speaker: {first}" if first else second and f"listener: {second}"
            for first, second in zip(spoken or none, heard or none, strict=True)
        ]


def init(rounds: Rounds, history: Sequence[History] | None = None, recall: bool = True) -> State:
    """Begin dealt rounds. In games, a target's previous mention is the speaker's own last one.

    Without `recall` there is no previous mention, though the history is still there.
    """
    if history is not None:
        said = list(map(History.last_mention, history, rounds.target_image.tolist()))
        rounds = replace(
            rounds,
            mention=np.array([count + 1 for count, _ in said]),
            previous=np.array([text if recall else "" for _, text in said], object),
        )
    return State(rounds, history, SPEAKER)


def observe(state: State, role: str, gallery: Gallery) -> Any:
    """A `SpeakerView` or a `ListenerView`, which shares nothing changeable with the state."""
    rounds = state.rounds
    if role == SPEAKER:
        return SpeakerView(gallery, rounds.copy(), state.history)
    heard = Utterances([""] * len(rounds)) if state.utterances is None else state.utterances
    repetition = None if rounds.repetition is None else rounds.repetition.copy()
    return ListenerView(gallery, rounds.images.copy(), heard, state.history, repetition)


def step(state: State, action: Action) -> State:
    """The state after the move of whoever is to act."""
    rounds, history, turn, utterances, _, _ = state
    if turn == SPEAKER:
        assert isinstance(action, Utterances), "the speaker's move is Utterances"
        return State(rounds, history, LISTENER, action)
    assert turn == LISTENER and utterances is not None and not isinstance(action, Utterances)
    choices, scores = (action.choices, action) if isinstance(action, Scores) else (action, None)
    if utterances.errors:  # no guess wins a round in which the speaker failed
        choices = np.where(failed_rows(utterances.errors), NO_CHOICE, choices)
    return State(rounds, history, None, utterances, choices, scores)


def next_history(state: State) -> list[History]:
    """Each game's history once this finished round is part of it."""
    rounds, history, _, utterances, choices, _ = state
    assert history is not None and utterances is not None and choices is not None
    exchanges = map(
        Exchange,
        map(tuple, rounds.images.tolist()),
        utterances.texts,
        rounds.target.tolist(),
        [None if choice == NO_CHOICE else choice for choice in choices.tolist()],
        [1] * len(rounds) if rounds.repetition is None else rounds.repetition.tolist(),
    )
    return list(map(History.after, history, exchanges))


def reward(target: Any, choice: Any) -> Any:
    """Both players get 1 for a correct choice and 0 otherwise. Takes integers or arrays."""
    return (target == choice) * 1.0
