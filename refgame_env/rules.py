"""Playing dealt rounds without an environment, as the benchmark does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.gallery import Gallery
from refgame_env.game.driver import Game
from refgame_env.game.players import Ask as Ask
from refgame_env.game.players import (
    Listens,
    Speaks,
    as_utterances,
    ask_listener,
    ask_speaker,
    learns,
    require_gallery,
)
from refgame_env.game.rounds import Rounds
from refgame_env.game.rounds import deal as deal
from refgame_env.game.schedule import games_of
from refgame_env.game.schedule import repeat as repeat
from refgame_env.game.schedule import swap_partner as swap_partner
from refgame_env.game.state import State, reward
from refgame_env.game.utterances import Reply, Utterances, choose, join_columns
from refgame_env.game.views import ListenerView, SpeakerView
from refgame_env.support.errors import require_integer

ROUNDS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Transcript:
    """B rounds played to the end.

    Args:
        rounds: As they were dealt.
        utterances: What the speaker said in each.
        scores: [B, K] the listener's score for each candidate; NaN in a failed round.
        errors: For each round, None or who failed it and why. None if no round failed.
        listener_replies: For each round, a chat model's raw replies, if one listened.
    """

    rounds: Rounds
    utterances: Utterances
    scores: NDArray[np.float64]
    errors: Sequence[str | None] | None = None
    listener_replies: Sequence[Sequence[Reply]] | None = None

    @property
    def choices(self) -> NDArray[np.int64]:
        """[B] places among the candidates; NO_CHOICE in a failed round."""
        return choose(self.scores)

    @property
    def rewards(self) -> NDArray[np.float64]:
        return reward(self.rounds.target, self.choices)


def speak(speaker: Speaks, gallery: Gallery, rounds: Rounds) -> Utterances:
    """The speaker's turn alone, with no history and no feedback."""
    require_gallery(speaker, gallery)
    return ask_speaker(speaker, SpeakerView(gallery, rounds.copy()))


def listen(
    listener: Listens,
    gallery: Gallery,
    images: NDArray[np.int64],
    utterances: Utterances | Sequence[str],
) -> NDArray[np.float64]:
    """The listener's turn alone: its scores [B, K], which are NaN in a failed round."""
    require_gallery(listener, gallery)
    images = np.array(images, ndmin=2)
    utterances = as_utterances(utterances, len(images), "rules.listen needs")
    view = ListenerView(gallery, images, utterances)
    return ask_listener(listener, view, utterances.errors).values


def play(
    speaker: Speaks,
    listener: Listens,
    gallery: Gallery,
    rounds: Rounds,
    recall: bool = True,
    advance: Callable[[int], object] | None = None,
) -> Transcript:
    """Play dealt rounds to the end. The transcript has them in the order given.

    Rounds that belong to games are played in order, with their history, and the agents are reset
    for each new partner. Otherwise the agents go on as they are. Rounds are batched, unless an
    agent that has `observe` needs them one at a time.

    `recall` is `Game`'s. `advance` is told how many more rounds are done.
    """
    game = Game(gallery, speaker, listener, recall)
    order, states = [], []
    for rows, is_new_partner in _steps(rounds, speaker, listener):
        if is_new_partner:
            game.reset()
        game.deal(rounds[rows])
        game.step()
        game.step()
        order.append(rows)
        states.append(game.state)
        if advance:
            advance(len(rows))
    return _transcript(states, np.concatenate(order).argsort())


def batch_size(*agents: object) -> int:
    """The most rounds that all of these may be shown in one view."""
    sizes = (getattr(agent, "rounds_at_once", ROUNDS_AT_ONCE) for agent in agents)
    return min(require_integer("rounds_at_once", size, least=1) for size in sizes)


def _steps(rounds: Rounds, *agents: Any) -> Iterator[tuple[NDArray[np.int64], bool]]:
    """For each step of play: its rows, and whether new games begin with it."""
    learners = [agent for agent in agents if learns(agent)]
    size = batch_size(*agents)
    if rounds.game is None or not len(rounds):
        size = 1 if learners else size
        for rows in np.split(np.arange(len(rounds)), range(size, len(rounds), size)):
            yield rows, False
        return
    size = size if all(getattr(agent, "keeps_games_apart", False) for agent in learners) else 1
    pairs = games_of(rounds, by_partner=True)
    for start in range(0, len(pairs), size):
        together = pairs[start : start + size]
        for step in range(max(map(len, together))):
            yield np.array([own[step] for own in together if step < len(own)]), step == 0


def _transcript(states: Sequence[State], order: NDArray[np.int64]) -> Transcript:
    parts = [state.rounds for state in states]
    said = [state.utterances for state in states if state.utterances is not None]
    scores = [state.scores for state in states if state.scores is not None]
    errors = join_columns(parts, [state.errors for state in states], None)
    replies = join_columns(parts, [part.replies for part in scores], ())
    return Transcript(
        Rounds.concatenate(parts)[order],
        Utterances.concatenate(said)[order],
        np.concatenate([part.values for part in scores])[order],
        errors and [errors[row] for row in order],
        replies and [replies[row] for row in order],
    )
