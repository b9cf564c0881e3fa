"""Learning who listens while playing."""

import copy

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_agents.base import Speaker
from refgame_agents.guidance.fitting import MEMBERS, Trials, fit_lexicon, lexicon_of
from refgame_agents.guidance.practice import learn_listener
from refgame_agents.guidance.voice import BEAMS, GUIDANCE, SENSE, Voice
from refgame_agents.kit import SpeakerKit
from refgame_agents.models.lexicon import Lexicon
from refgame_agents.settings import Size, Weight
from refgame_agents.training.stages import seeded
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import SpeakerView

_LAPSES = 0.02
"""The chance of a choice that no simulator explains, so that one surprise rules nobody out."""
_MEMORY = 0.995
"""How much of the evidence outlasts a round."""
_NEGLIGIBLE = 0.01
_FIRST_REFINEMENT, _GROWTH_BETWEEN_REFINEMENTS = 100, 1.25
_DOUBT = 3
"""The nats by which a refined simulator starts behind the known one that it grew from."""


class OnlineSpeaker(Speaker):
    """Ours: `guided`, but not told who listens. It works that out from the choices in play.

    It weighs a simulator of each known audience by Bayes' rule. One more, refined from the
    likeliest on the rounds played so far, takes over if it predicts the choices better.
    """

    told_audience = False

    def __init__(
        self,
        kit: SpeakerKit,
        guidance: Weight = GUIDANCE,
        sense: Weight = SENSE,
        beams: Size = BEAMS,
    ) -> None:
        super().__init__(kit)
        rounds = kit.data("train")
        each = kit.settings.choices // len(kit.domains) if kit.settings.choices else len(rounds)
        self.known = [learn_listener(kit.practice_kit(d), rounds, each) for d in kit.domains]
        self.lexicons = [lexicon_of(kit.workbench, net) for net in self.known]
        self.voice = Voice(kit, guidance, sense, beams)
        self.reset()

    def reset(self) -> None:
        del self.lexicons[len(self.known) :]
        self.evidence = self.lexicons[0].fit.new_zeros(len(self.known))
        self._trials: list[Trials] = []
        self._played, self._next_refinement = 0, _FIRST_REFINEMENT
        self._mixture: tuple[list[int], Lexicon] | None = None

    @property
    def belief(self) -> Tensor:
        """The probability of each of `kit.domains`, and last, once there is one, of the refined."""
        return self.evidence.softmax(dim=0)

    def speak(self, view: SpeakerView) -> list[str]:
        likely = (self.belief >= _NEGLIGIBLE * self.belief.max()).nonzero().flatten().tolist()
        if self._mixture is None or self._mixture[0] != likely:
            parts = zip(*(self.lexicons[index] for index in likely), strict=True)
            self._mixture = likely, Lexicon(*(torch.cat(part, dim=-1) for part in parts))
        trust = self.belief[likely].repeat_interleave(MEMBERS)
        return self.voice.say(view, self._mixture[1], trust / trust.sum())

    def observe(
        self, view: SpeakerView, utterances: Utterances, choices: NDArray[np.int64]
    ) -> None:
        trials = Trials.of(self.kit.workbench, utterances.texts, view.images, choices)
        scores = torch.stack([lex.scores(trials.tokens, trials.images) for lex in self.lexicons])
        chosen = scores.softmax(dim=2).mean(dim=3)[:, torch.arange(len(view)), trials.choices]
        likelihood = (1 - _LAPSES) * chosen + _LAPSES / view.images.shape[1]
        self.evidence = _MEMORY ** len(view) * self.evidence + likelihood.log().sum(dim=1)
        self._trials.append(trials)
        self._played += len(view)
        if self._played >= self._next_refinement:
            self._refine()

    def _refine(self) -> None:
        bench, known = self.kit.workbench, len(self.known)
        self._trials = [Trials.concatenate(self._trials)]
        start, nearest = self.evidence[:known].max(dim=0)
        net = copy.deepcopy(self.known[nearest]).float().requires_grad_()
        with seeded(self.kit, f"online/{self._played}"):
            fit_lexicon(bench, net, self._trials[0], epochs=4, rate=0.01)
        self.lexicons[known:] = [lexicon_of(bench, net)]
        # Its predecessor's record stands, as that was earned on choices not yet trained on.
        record = torch.cat([self.evidence[known:], start[None] - _DOUBT]).max()
        self.evidence = torch.cat([self.evidence[:known], record[None]])
        self._next_refinement = round(self._played * _GROWTH_BETWEEN_REFINEMENTS)
        self._mixture = None
