"""A game between a person and an agent: the driver's steps, and what the page shows of them."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from statistics import fmean
from typing import Any

import numpy as np

from refgame_env import NO_CHOICE, AgentError, Dataset, Game, Rounds, Scores, Utterances
from refgame_env.game.players import Listens, Speaks, ask_listener, learns
from refgame_env.game.schedule import said_by_people
from refgame_env.game.state import LISTENER, Action, State, next_history, observe
from refgame_env.game.views import History, ListenerView
from refgame_experiments.play.word_effects import word_effects
from refgame_experiments.web.pages import shown_scores, shown_steps
from refgame_experiments.web.pictures import PLAYING_SIDE, Album, data_url


class LiveGame:
    """A person plays the role that has no agent. The first round is dealt at once.

    If an agent raises an error, the same call can be made again.

    Args:
        dataset: Has the pictures, and what people said of them.
        rounds: One dealt round at a time: a list for a repeated game, or an endless stream.
        speaker: The agent that the person listens to.
        listener: The agent that the person speaks to.
    """

    def __init__(
        self,
        dataset: Dataset,
        rounds: Iterable[Rounds],
        speaker: Speaks | None = None,
        listener: Listens | None = None,
    ) -> None:
        self._dataset, self._album = dataset, Album(dataset.gallery, PLAYING_SIDE)
        self._length = len(rounds) if isinstance(rounds, list) else None
        self._rounds = iter(rounds)
        self._next: Rounds | None = next(self._rounds)
        self._game = Game(dataset.gallery, speaker, listener)
        self.played: list[State] = []
        """The finished rounds."""
        if self._next.game is not None:
            self._game.reset()
        self.deal()

    @property
    def is_answered(self) -> bool:
        return self._state.turn is None

    @property
    def is_over(self) -> bool:
        return self.is_answered and self._next is None

    @property
    def can_choose(self) -> bool:
        return self._game.listener is None and not self.is_answered

    @property
    def can_say(self) -> bool:
        """Other words can be tried, except on a listener that has now learned the answer."""
        game = self._game
        return game.speaker is None and not (self.is_answered and learns(game.listener))

    def deal(self) -> None:
        assert self._next is not None
        self._game.deal(self._next)
        if self._game.speaker is not None:
            self._game.step()
        self._state, self._next = self._game.state, next(self._rounds, None)
        self._pictures = list(map(self._picture, self._state.rounds.images[0]))
        self._last_try: dict[str, Any] = {}
        if self._state.errors:  # the speaker failed, so there is nothing to choose by
            self._finish(np.array([NO_CHOICE]))

    def choose(self, choice: int) -> None:
        self._finish(np.array([choice]))

    def say(self, text: str) -> None:
        """The first words of a round count. Later ones are tried outside the game."""
        if self.is_answered:
            scores = self._try([text])
        else:
            self._game.deal(self._state.rounds)  # afresh, in case the listener raised an error
            self._game.step(Utterances([text]))
            self._finish(None)
            assert self._state.scores is not None
            scores = self._state.scores
        self._last_try = {"utterance": text, "choice": scores.choices.item()}
        self._last_try["error"] = scores.errors and scores.errors[0]
        if not scores.errors:
            self._last_try["scores"] = shown_scores(scores.values[0])
        # A chat model would take a slow or paid call for each word.
        if self.can_say and not scores.errors and not (scores.replies and scores.replies[0]):
            with suppress(AgentError):  # a listener need not cope with texts that nobody said
                target = self._state.rounds.target.item()
                effects = word_effects(lambda texts: self._try(texts).values, text, target)
                self._last_try["words"] = effects

    def shown(self) -> dict[str, Any]:
        """What the person may know so far."""
        state, rounds = self._state, self._state.rounds
        shown: dict[str, Any] = {"pictures": self._pictures, "canSay": self.can_say}
        shown |= {"played": len(self.played), "won": int(sum(s.rewards[0] for s in self.played))}
        if state.utterances is not None:
            shown["utterance"] = state.utterances.texts[0]
        if not self.can_choose:
            shown["target"] = rounds.target.item()
        if state.utterances is not None and state.choices is not None:
            shown |= {"choice": state.choices.item(), "error": state.errors and state.errors[0]}
            shown["human"] = said_by_people(self._dataset, rounds)[0]
            if trace := state.utterances.traces and state.utterances.traces[0]:
                shown["steps"] = shown_steps(zip(trace.texts, trace.simulator_choices, strict=True))
        if rounds.repetition is not None:
            shown["progress"] = {
                "round": len(self.played) + (not self.is_answered),
                "rounds": self._length,
                "repetition": rounds.repetition.item(),
                "byRepetition": self._by_repetition(),
                "byPicture": self._by_picture() if self.is_over else None,
            }
        return shown | self._last_try

    def _finish(self, choices: Action | None) -> None:
        try:
            self._game.step(choices)
        finally:
            if self._game.turn is None:  # the round stands even if an agent's `observe` raised
                self._state = self._game.state
                self.played.append(self._state)

    def _try(self, texts: list[str]) -> Scores:
        """The listener's scores had these been said in this round. Nobody learns from them."""
        assert self._game.listener is not None
        view = observe(self._state, LISTENER, self._dataset.gallery)[[0] * len(texts)]
        asked = ListenerView(
            view.gallery, view.images, Utterances(texts), view.history, view.repetition
        )
        return ask_listener(self._game.listener, asked)

    def _by_repetition(self) -> list[tuple[int, int, int, float]]:
        """Each repetition's number, rounds won, rounds played and words per utterance."""
        groups = defaultdict(list)
        for exchange in self._exchanges():
            groups[exchange.repetition].append(exchange)
        return [
            (
                repetition,
                sum(exchange.correct for exchange in group),
                len(group),
                fmean(len(exchange.utterance.split()) for exchange in group),
            )
            for repetition, group in groups.items()
        ]

    def _by_picture(self) -> list[tuple[dict[str, str], list[tuple[str, bool]]]]:
        """Each target, with what it was called each time and whether that worked."""
        said = defaultdict(list)
        for exchange in self._exchanges():
            said[exchange.target_image].append((exchange.utterance, exchange.correct))
        return [(self._picture(image), texts) for image, texts in said.items()]

    def _exchanges(self) -> History:
        assert self._state.history is not None
        return (next_history(self._state) if self.is_answered else self._state.history)[0]

    def _picture(self, image: int) -> dict[str, str]:
        name = self._dataset.gallery.ids[image]
        if not self._dataset.gallery.has_pictures:
            return {"name": name}
        return {"src": data_url(self._album.webp(name))}
