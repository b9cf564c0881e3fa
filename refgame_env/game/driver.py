"""The one driver, which gives the players their turns, their history and their feedback."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from refgame_env.data.gallery import Gallery
from refgame_env.game.players import (
    Listens,
    Speaks,
    as_utterances,
    ask_listener,
    ask_speaker,
    learns,
    require_gallery,
    tell,
)
from refgame_env.game.rounds import Rounds
from refgame_env.game.state import (
    LISTENER,
    SPEAKER,
    Action,
    State,
    init,
    next_history,
    observe,
    step,
)
from refgame_env.game.utterances import NO_CHOICE, Scores
from refgame_env.game.views import History
from refgame_env.support.errors import RefgameError, brief


class Game:
    """B games between a speaker and a listener, played in step.

    `reset` it for new partners. Then, for each round, `deal`, `step` for the speaker and `step`
    for the listener. If asking an agent for its move raises an error, the state stays as it was.

    Args:
        gallery: The dataset's pictures.
        speaker: An agent, or None if the speaker's moves will be passed to `step`.
        listener: Likewise.
        recall: Whether in games the speaker's own last words are the previous mention.
    """

    state: State
    """The round in play, or the last one. There is none before the first `deal`."""

    def __init__(
        self,
        gallery: Gallery,
        speaker: Speaks | None = None,
        listener: Listens | None = None,
        recall: bool = True,
    ) -> None:
        self.gallery, self.recall = gallery, recall
        self.turn: str | None = None
        """Who is to move: SPEAKER, LISTENER, or nobody until the next `deal`."""
        self._histories: dict[tuple[int, int], History] = {}
        self.set_players(speaker, listener)

    def set_players(self, speaker: Speaks | None, listener: Listens | None) -> None:
        players = {SPEAKER: speaker, LISTENER: listener}
        for agent in players.values():
            require_gallery(agent, self.gallery)
        self.speaker, self.listener = speaker, listener
        self._learners = [(role, agent) for role, agent in players.items() if learns(agent)]

    def reset(self) -> None:
        """Begin new games: the history is emptied, and each agent is reset for a new partner."""
        self.turn, self._histories = None, {}
        tell("speaker", self.speaker, "reset")
        if self.listener is not self.speaker:
            tell("listener", self.listener, "reset")

    def swap(self, speaker: Speaks | None = None, listener: Listens | None = None) -> None:
        """Replace a player. The two begin as new partners, and an unfinished round starts again."""
        self.set_players(
            self.speaker if speaker is None else speaker,
            self.listener if listener is None else listener,
        )
        is_dealt = self.turn is not None
        self.reset()
        if is_dealt:
            self.deal(self.state.rounds)

    def deal(self, rounds: Rounds) -> None:
        """Begin dealt rounds. If they belong to games, each is the next round of its own."""
        history = None
        if rounds.game is not None:
            known, pairs = self._histories, _pairs(rounds)
            for pair in pairs:
                if pair not in known:
                    known[pair] = History(len(known))
            history = [known[pair] for pair in pairs]
        self.state, self.turn = init(rounds, history, self.recall), SPEAKER

    def view(self, role: str | None = None) -> Any:
        """What a player sees; by default, the one who is to move."""
        if not hasattr(self, "state"):
            raise RefgameError("there is nothing to see yet; deal a round first")
        return observe(self.state, role or self.turn or SPEAKER, self.gallery)

    def step(self, action: Any = None) -> None:
        """Make the next move: `action`, or else what the agent whose turn it is answers.

        The speaker's move is B texts. The listener's is B choices, or `Scores`. After that, the
        agents that learn `observe` the round.
        """
        self.advance(None if action is None or self.turn is None else self._checked(action))

    def advance(self, action: Action | None, learners: Iterable[tuple[str, Any]] = ()) -> None:
        """`step`, for a move that is known to be legal.

        `learners` are the (role, agent) pairs behind any moves that were passed in. They
        `observe` the round too.
        """
        if self.turn is None:
            raise RefgameError("no round is in progress; deal one first")
        self.state = state = step(self.state, self.ask() if action is None else action)
        self.turn = state.turn
        if state.turn is None:
            if state.rounds.game is not None:
                longer = next_history(state)
                self._histories.update(zip(_pairs(state.rounds), longer, strict=True))
            for role, agent in (*self._learners, *learners):
                self._give_feedback(role, agent)

    def ask(self) -> Action:
        """The move of the agent whose turn it is, without making it."""
        state = self.state
        if state.turn == SPEAKER and self.speaker is not None:
            return ask_speaker(self.speaker, observe(state, SPEAKER, self.gallery))
        if state.turn == LISTENER and self.listener is not None and state.utterances is not None:
            view = observe(state, LISTENER, self.gallery)
            return ask_listener(self.listener, view, state.utterances.errors, state.rounds)
        raise RefgameError(f"no agent plays {state.turn}, so pass its move to step()")

    def _checked(self, action: Any) -> Action:
        count, candidates = shape = self.state.rounds.images.shape
        if self.turn == SPEAKER:
            return as_utterances(action, count, "the speaker's move must be")
        if isinstance(action, Scores) and action.values.shape == shape:
            return action
        choices = np.array(action, ndmin=1)
        if choices.shape != (count,) or not np.isin(choices, range(NO_CHOICE, candidates)).all():
            raise RefgameError(
                f"the listener's move must be {count} choices from 0 to {candidates - 1}, "
                f"or Scores of shape {shape}, not {brief(action)}"
            )
        return choices.astype(np.int64)

    def _give_feedback(self, role: str, agent: Any) -> None:
        """A failed round has no choice to learn from, and is left out."""
        rounds, _, _, utterances, choices, _ = self.state
        assert utterances is not None and choices is not None
        rows = np.flatnonzero(choices != NO_CHOICE)
        if not len(rows):
            return
        view, rounds = self.view(role)[rows], rounds[rows]
        if role == SPEAKER:
            tell("speaker", agent, "observe", view, utterances[rows], choices[rows], rounds=rounds)
        else:
            tell("listener", agent, "observe", view, rounds.target, choices[rows], rounds=rounds)


def _pairs(rounds: Rounds) -> list[tuple[int, int]]:
    """Each round's game and partner, who have a history of their own."""
    assert rounds.game is not None
    partners = [0] * len(rounds) if rounds.partner is None else rounds.partner.tolist()
    return list(zip(rounds.game.tolist(), partners, strict=True))
