"""The rules of the game, batched and pure. Every environment and the benchmark play by these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.gallery import Gallery
from refgame_env.game.randomness import derive
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import ListenerView, SpeakerView
from refgame_env.support.errors import RefgameError

Ask = Callable[[Rounds, list[str]], Sequence[int] | NDArray[np.integer]]
"""A listener as a black box: its choice in each round, on hearing a text."""


class Speaks(Protocol):
    def speak(self, view: SpeakerView) -> Sequence[str] | Utterances: ...


class Listens(Protocol):
    def listen(self, view: ListenerView) -> Any: ...


@dataclass(frozen=True, eq=False)
class Transcript:
    rounds: Rounds
    utterances: Utterances
    scores: NDArray[np.float64]
    """[B, K] the listener's score for each candidate."""

    @property
    def choices(self) -> NDArray[np.int64]:
        return choose(self.scores)

    @property
    def rewards(self) -> NDArray[np.float64]:
        return reward(self.rounds.target, self.choices)


def deal(rounds: Rounds, seed: int, visit: int | NDArray[np.int64] = 0) -> Rounds:
    """Shuffle the candidates of rounds as stored, and key each by (seed, round, visit)."""
    keys = derive(seed, rounds.ids, visit)
    order = derive(keys[:, None], np.arange(rounds.images.shape[1])).argsort(axis=1)
    return replace(
        rounds,
        images=np.take_along_axis(rounds.images, order, axis=1),
        target=(order == rounds.target[:, None]).argmax(axis=1),
        keys=keys,
    )


def speak(speaker: Speaks, gallery: Gallery, rounds: Rounds) -> Utterances:
    """The speaker's turn."""
    said = speaker.speak(SpeakerView(gallery, rounds.copy()))
    return as_utterances(said, len(rounds), f"{type(speaker).__name__}.speak must return")


def listen(
    listener: Listens, gallery: Gallery, images: NDArray[np.int64], utterances: Utterances
) -> NDArray[np.float64]:
    """The listener's turn: its scores [B, K]."""
    answer = listener.listen(ListenerView(gallery, images.copy(), utterances))
    demand = f"{type(listener).__name__}.listen must return"
    if hasattr(answer, "detach"):  # a torch tensor, on any device
        answer = answer.detach().cpu().double().numpy()
    try:
        scores = np.array(answer, np.float64)
    except (TypeError, ValueError):
        raise RefgameError(f"{demand} an array of numbers, not {answer!r:.60}") from None
    if scores.shape != images.shape:
        raise RefgameError(
            f"{demand} a score for each candidate, shape {images.shape}, not {scores.shape}"
        )
    if np.isnan(scores).any():
        raise RefgameError(f"{demand} scores that are numbers, but some are NaN")
    return scores


def choose(scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """The best-scored candidate. A tie goes to the first, which shuffling makes a fair guess."""
    return scores.argmax(axis=1)


def reward(target: Any, choice: Any) -> Any:
    """Both players get 1 for a correct choice and 0 otherwise. Takes integers or arrays."""
    return (target == choice) * 1.0


def play(speaker: Speaks, listener: Listens, gallery: Gallery, rounds: Rounds) -> Transcript:
    """Play dealt rounds to the end."""
    utterances = speak(speaker, gallery, rounds)
    return Transcript(rounds, utterances, listen(listener, gallery, rounds.images, utterances))


def as_utterances(said: Any, count: int, demand: str) -> Utterances:
    """Check that `said` is one utterance per round. `demand` begins the error message."""
    if not isinstance(said, Utterances):
        if isinstance(said, str) or not isinstance(said, Sequence | np.ndarray):
            raise RefgameError(f"{demand} a list of strings, one per round, not {said!r:.60}")
        said = Utterances(said.tolist() if isinstance(said, np.ndarray) else said)
    if len(said) != count:
        raise RefgameError(f"{demand} {count} utterances for {count} rounds, not {len(said)}")
    return said
