"""Which of the known listeners is listening, or how a new one differs from them."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_agents.guidance.fitting import MEMBERS, Trials, fit_lexicon, lexicon_of
from refgame_agents.guidance.practice import learn_listener
from refgame_agents.guidance.search import Guide
from refgame_agents.kit import SpeakerKit
from refgame_agents.models.lexicon import Lexicon
from refgame_agents.training.stages import seeded
from refgame_env.game.views import SpeakerView

_LAPSES = 0.02
"""The chance of a choice that no simulator explains, so that one surprise rules nobody out."""
_MEMORY = 0.995
"""How much of the evidence outlasts a round."""
_NEGLIGIBLE = 0.01
_FIRST_REFINEMENT, _GROWTH_BETWEEN_REFINEMENTS = 100, 1.25
_DOUBT = 3
"""The nats by which a refined simulator starts behind the known one that it grew from."""


class ListenerMixture:
    """Weighs a simulator of each domain's listener by Bayes' rule.

    One more, refined from the likeliest on the rounds played so far, takes over if it predicts
    the choices better.

    Args:
        kit: Gives a listener of each domain to practise with, and the budget that they share.
    """

    def __init__(self, kit: SpeakerKit) -> None:
        self._kit, rounds = kit, kit.data("train")
        each = kit.settings.choices // len(kit.domains) if kit.settings.choices else len(rounds)
        self._known = [learn_listener(kit.practice_kit(d), rounds, each) for d in kit.domains]
        self._lexicons = [lexicon_of(kit.workbench, net) for net in self._known]
        self.reset()

    def reset(self) -> None:
        del self._lexicons[len(self._known) :]
        self._evidence = self._lexicons[0].weights.new_zeros(len(self._known))
        self._trials: list[Trials] = []
        self._played, self._next_refinement = 0, _FIRST_REFINEMENT
        self._mixture: tuple[list[int], Lexicon] | None = None

    @property
    def chances(self) -> Tensor:
        """The probability of each of `kit.domains`, and last, once there is one, of the refined."""
        return self._evidence.softmax(dim=0)

    def guides(self, weight: float) -> list[Guide]:
        likely = (self.chances >= _NEGLIGIBLE * self.chances.max()).nonzero().flatten().tolist()
        if self._mixture is None or self._mixture[0] != likely:
            self._mixture = likely, Lexicon.join([self._lexicons[i] for i in likely])
        trust = self.chances[likely].repeat_interleave(MEMBERS)
        return [Guide(self._mixture[1], weight, trust / trust.sum())]

    def observe(self, view: SpeakerView, texts: Sequence[str], choices: NDArray[np.int64]) -> None:
        trials = Trials.of(self._kit.workbench, texts, view.images, choices)
        count = len(trials.choices)
        if not count:
            return
        scores = torch.stack([lex.scores(trials.tokens, trials.images) for lex in self._lexicons])
        chosen = scores.softmax(dim=2).mean(dim=3)[:, torch.arange(count), trials.choices]
        likelihood = (1 - _LAPSES) * chosen + _LAPSES / view.images.shape[1]
        self._evidence = _MEMORY**count * self._evidence + likelihood.log().sum(dim=1)
        self._trials.append(trials)
        self._played += count
        if self._played >= self._next_refinement:
            self._refine()

    def _refine(self) -> None:
        bench, known = self._kit.workbench, len(self._known)
        self._trials = [Trials.concatenate(self._trials)]
        start, nearest = self._evidence[:known].max(dim=0)
        net = copy.deepcopy(self._known[nearest]).float().requires_grad_()
        with seeded(self._kit, f"online/{self._played}"):
            fit_lexicon(bench, net, self._trials[0], epochs=4, rate=0.01)
        self._lexicons[known:] = [lexicon_of(bench, net)]
        # Its predecessor's record stands, as that was earned on choices not yet trained on.
        record = torch.cat([self._evidence[known:], start[None] - _DOUBT]).max()
        self._evidence = torch.cat([self._evidence[:known], record[None]])
        self._next_refinement = round(self._played * _GROWTH_BETWEEN_REFINEMENTS)
        self._mixture = None
