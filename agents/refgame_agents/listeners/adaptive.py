"""The listener that learns its partner's names for things, and the control that counts turns."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.listeners.beliefs import log_beliefs
from refgame_agents.listeners.clip import ClipListener
from refgame_agents.listeners.clip_ensemble import ClipEnsembleListener
from refgame_agents.listeners.contextual import ContextualListener
from refgame_agents.listeners.corpus import DEFAULT_MODEL, CorpusListener, Reader
from refgame_agents.loading.loader import AgentSpec
from refgame_agents.models.text_similarity import Messages
from refgame_agents.pretrained.hub import ModelName
from refgame_agents.settings import Weight
from refgame_env.game.players import ask_listener
from refgame_env.game.utterances import Scores, Utterances
from refgame_env.game.views import Exchange, History, ListenerView

REPETITIONS_RECALLED, MOST_RECALLED = 6, 512
"""Limits on the rounds that it recalls, so that a round costs no more late in a long game."""

_RIDGE = 0.1
"""How far a message is doubted, for each repetition since it was said."""
_KNOWN_SHARE = 0.5
"""How much of what the base already made of a message is taken from the lesson that it teaches."""
_LEAST_LOG_CHANCE = -12
"""However sure the base is that a picture is not meant, the partner's name for it can win."""


class AdaptiveListener(Listener):
    """Learns its partner's names for things during a game.

    To what its base makes of a message, it adds what the partner's earlier messages say of it, by
    kernel ridge regression from those messages to their targets, most of all where its base was
    wrong. It reads only repetitions that are over, so it cannot tell which pictures have had their
    turn in this one.

    Args:
        kit: Gives the dataset, which decides the default base.
        base: The listener that it starts as. Its scores are read as logits. By default, in
            recorded games, `clip-ensemble` for new pictures and `corpus` for known ones; in other
            datasets, `clip` and `contextual`.
        memory: The weight of the partner's earlier messages, against the base.
        model: The sentence model that compares meanings.
        meanings: Whether to compare meanings, beside the wording. By default, unless the dataset
            needs no pretrained model for its pictures.
    """

    has_domain = False

    def __init__(
        self,
        kit: Kit,
        base: AgentSpec[Listener] | None = None,
        memory: Weight = 16,
        model: ModelName = DEFAULT_MODEL,
        meanings: bool | None = None,
    ) -> None:
        super().__init__(kit)
        self.base = kit.listener(base) if base else _default_base(kit, model, meanings)
        self.memory, self.read = memory, Reader(kit, model, meanings)
        self._is_base_costly = base is not None and base.is_costly
        self._fitted: dict[tuple[int, tuple[Exchange, ...]], _Names] = {}
        # Its own learning needs only the history, but its base may have `observe`.
        self.pass_feedback_to(self.base)

    def listen(self, view: ListenerView) -> Scores:
        heard, texts = ask_listener(self.base, view), view.texts
        scores = self._log_beliefs(heard)
        if not self.memory:
            return Scores(scores, heard.errors, heard.replies)
        pasts = list(map(_past, view.history, view.repetition.tolist()))
        rows = [row for row, (_, earlier) in enumerate(pasts) if earlier]
        if rows and self.read.encoder:  # at once, which is quicker than game by game
            unread = (exchange.utterance for row in rows for exchange in pasts[row][1])
            self.read.encoder.texts([*texts, *unread])
        # A game's past changes only between repetitions.
        self._fitted = {
            past: self._fitted.get(past) or self._fit(*past)
            for past in dict.fromkeys(pasts[row] for row in rows)
        }
        for row in rows:
            names = self._fitted[pasts[row]]
            scores[row] += self.memory * names.of(self.read([texts[row]]), view.images[row])
        return Scores(scores, heard.errors, heard.replies)

    def _log_beliefs(self, heard: Scores) -> NDArray[np.float64]:
        return log_beliefs(self.base, heard).clip(min=_LEAST_LOG_CHANCE)

    def _fit(self, repetition: int, earlier: tuple[Exchange, ...]) -> "_Names":
        texts = [exchange.utterance for exchange in earlier]
        images = np.array([exchange.images for exchange in earlier])
        lessons = np.eye(images.shape[1])[[exchange.target for exchange in earlier]]
        if not self._is_base_costly:
            again = ListenerView(self.kit.gallery, images, Utterances(texts))
            lessons -= _KNOWN_SHARE * np.exp(self._log_beliefs(ask_listener(self.base, again)))
        messages = self.read(texts)
        doubts = np.diag([_RIDGE * (repetition - exchange.repetition) for exchange in earlier])
        return _Names(
            messages, np.linalg.inv(messages.similarity(messages) + doubts), images, lessons
        )


class EliminationListener(Listener):
    """Control: ignores the words, and picks what has not been the target in this repetition."""

    has_domain = False

    def listen(self, view: ListenerView) -> NDArray[np.float64]:
        scores = np.zeros(view.images.shape)
        for row, (history, now) in enumerate(zip(view.history, view.repetition, strict=True)):
            done = [exchange.target_image for exchange in _in_progress(history, now)]
            scores[row] -= np.isin(view.images[row], done)
        return scores


class _Names(NamedTuple):
    """What N earlier messages of one partner meant."""

    messages: Messages
    inverse: NDArray[np.floating]
    """[N, N] of their kernel."""
    images: NDArray[np.int64]
    """[N, K] the candidates that each was said among."""
    lessons: NDArray[np.float64]
    """[N, K] how much each turned out to speak for those."""

    def of(self, message: Messages, images: NDArray[np.int64]) -> NDArray[np.float64]:
        """[K] up to 1 for a picture that the message is the name of, and near 0 for the others."""
        shares = self.inverse @ self.messages.similarity(message)[:, 0]
        votes = shares[:, None] * self.lessons
        totals = np.bincount(self.images.ravel(), votes.ravel(), images.max() + 1)
        return totals[images].astype(np.float64)


def _past(history: History, now: int) -> tuple[int, tuple[Exchange, ...]]:
    """The repetition, and the rounds that are recalled in it."""
    recent = takewhile(lambda e: e.repetition >= now - REPETITIONS_RECALLED, reversed(history))
    over = (exchange for exchange in recent if exchange.repetition < now and exchange.utterance)
    return now, tuple(islice(over, MOST_RECALLED))


def _in_progress(history: History, now: int) -> Iterator[Exchange]:
    """The rounds of this repetition so far, latest first."""
    return takewhile(lambda exchange: exchange.repetition == now, reversed(history))


def _default_base(kit: Kit, model: ModelName, meanings: bool | None) -> Listener:
    dataset = kit.workbench.dataset
    if "train" not in dataset.splits:
        return ClipListener(kit)
    if dataset.tests_on_new_photos:
        # Where built-in speakers are what is scored, it must not see through their model.
        return ClipEnsembleListener(kit) if dataset.game_names else ClipListener(kit)
    return CorpusListener(kit, model, meanings) if dataset.game_names else ContextualListener(kit)
