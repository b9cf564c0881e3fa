"""Plug-ins that take `guided` apart, and a listener that it was not tuned on."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from refgame_agents import SpeakerKit
from refgame_agents.models.lexicon import Lexicon
from refgame_agents.speakers.guided import GuidedSpeaker
from refgame_agents.speakers.rerank import RerankSpeaker
from refgame_agents.speakers.rsa import RsaSpeaker
from refgame_env import Rounds, SpeakerView
from refgame_env.game.vocabulary import UNK
from refgame_experiments.drift.bystander import Bystander


class RecurrentListener(Bystander):
    """A GRU listener of one domain."""

    has_domain = True
    fingerprint = "1"


def is_withheld(images: np.ndarray) -> np.ndarray:
    return images % 8 == 0


class WithholdingSpeaker(GuidedSpeaker):
    """Never practises where an eighth of the pictures appear, even as distractors."""

    def practice_rounds(self) -> Rounds:
        rounds = super().practice_rounds()
        return rounds[~is_withheld(rounds.images).any(axis=1)]


class _Candidates(NamedTuple):
    images: Tensor

    def select(self, rows: Tensor) -> "_Candidates":
        return _Candidates(self.images[rows])


class _GuidedSimulator:
    """`guided`'s simulator, with the two methods that `rsa` and `rerank` call."""

    def __init__(self, kit: SpeakerKit) -> None:
        self.bench = kit.workbench
        self.lexicon: Lexicon = GuidedSpeaker(kit).guides[0].lexicon

    def look(self, view: SpeakerView) -> _Candidates:
        return _Candidates(self.bench.tensor(view.images))

    def alternatives(self, scene: _Candidates, tokens: Tensor) -> Tensor:
        known = tokens.where(tokens < len(self.lexicon.weights), UNK).flatten(0, 1)
        scores = self.lexicon.scores(known, scene.images.repeat_interleave(tokens.shape[1], dim=0))
        return (
            scores.softmax(dim=1).mean(dim=2).clamp(min=1e-9).log().unflatten(0, tokens.shape[:2])
        )


class SameSimulatorRerank(RerankSpeaker):
    def choose_simulator(self) -> Any:
        return _GuidedSimulator(self.kit)


class SameSimulatorRsa(RsaSpeaker):
    def choose_simulator(self) -> Any:
        return _GuidedSimulator(self.kit)
