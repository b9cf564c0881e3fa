"""Incremental Rational Speech Acts (Cohn-Gordon et al. 2018).

At each word, S1(word | target, prefix) is proportional to
S0(word | target, prefix) * L0(target | prefix + word) ** alpha.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from refgame_agents.base import Speaker
from refgame_agents.kit import SpeakerKit
from refgame_agents.models.decoding import Decoder
from refgame_agents.models.listener import Scene
from refgame_agents.models.simulator import Simulator
from refgame_agents.settings import Share, Size, Weight
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import EOS, PAD

_ROUNDS_AT_ONCE, _WORDS_WEIGHED_AT_ONCE = 128, 4096


class RsaSpeaker(Speaker):
    """Incremental RSA: at each word, favours those that lead a literal listener to the target.

    Args:
        kit: Gives the language model and any simulator.
        alpha: How much it cares about being understood. At 0 it follows the language model.
        literal: The literal listener: the `speaker`'s language model, inverted by Bayes' rule,
            or the audience's text-only `simulator`.
        top_p: The nucleus that it samples from; by default the setting of that name.
        shortlist: How many of the likeliest words a simulator weighs at each position.
    """

    ignores_audience = True

    def __init__(
        self,
        kit: SpeakerKit,
        alpha: Weight = 6,
        literal: Literal["speaker", "simulator"] = "speaker",
        top_p: Share | None = None,
        shortlist: Size = 32,
    ) -> None:
        super().__init__(kit)
        self.model = kit.language_model
        self.alpha, self.top_p, self.shortlist = alpha, top_p, shortlist
        self.simulator = self.choose_simulator() if literal == "simulator" else None
        self.ignores_audience = self.simulator is None

    def choose_simulator(self) -> Simulator:
        return self.kit.simulator(text_only=True)

    def speak(self, view: SpeakerView) -> list[str]:
        texts, size = [], _ROUNDS_AT_ONCE
        if self.simulator:
            weighed = min(self.shortlist, self.model.spoken_words)
            size = min(size, max(1, _WORDS_WEIGHED_AT_ONCE // weighed))
        for part in view.batches(size):
            tokens = self.model.sample(self._decoder(part), part.rounds.keys, self.top_p)
            texts += self.model.texts(tokens)
        return texts

    def _decoder(self, view: SpeakerView) -> Decoder:
        model = self.model
        base = model.decoder(model.encode(view), model.spoken_words)
        target = torch.tensor(view.target, device=model.device)
        if self.simulator:
            scene = self.simulator.look(view)
            return SimulatedRsa(base, self.simulator, scene, target, self.alpha, self.shortlist)
        count = view.images.shape[1]
        # The previous mention is about the true target, and a listener does not see it.
        rows, places = np.divmod(np.arange(len(view) * count), count)
        rounds = replace(view.rounds.without_previous()[rows], target=places)
        alternatives = model.decoder(model.encode(self.kit.view(rounds)), model.spoken_words)
        return BayesRsa(base, alternatives, target, count, self.alpha)


class BayesRsa:
    """L0(candidate | words) is proportional to S0(words | candidate).

    Args:
        base: S0 for B rounds.
        alternatives: S0 for B * K rows: each round with each of its candidates as the target.
        target: [B] the target's place.
        candidates: K.
        alpha: The weight of log L0.
    """

    def __init__(
        self, base: Decoder, alternatives: Decoder, target: Tensor, candidates: int, alpha: float
    ) -> None:
        self.base, self.alternatives = base, alternatives
        self.target, self.candidates, self.alpha = target, candidates, alpha
        self.joint: Tensor | None = None
        """[B, K, V] log S0(prefix + word | candidate)."""

    def advance(self, words: Tensor) -> Tensor:
        rows = torch.arange(len(words), device=words.device)
        logits = self.alternatives.advance(words.repeat_interleave(self.candidates))
        joint = logits.log_softmax(dim=1).unflatten(0, (-1, self.candidates))
        if self.joint is not None:
            joint += self.joint[rows, :, words][..., None]
        self.joint = joint
        literal = joint[rows, self.target] - joint.logsumexp(dim=1)
        return self.base.advance(words) + self.alpha * literal

    def keep(self, rows: Tensor) -> None:
        assert self.joint is not None
        places = torch.arange(self.candidates, device=rows.device)
        self.base.keep(rows)
        self.alternatives.keep((rows[:, None] * self.candidates + places).flatten())
        self.target, self.joint = self.target[rows], self.joint[rows]


class SimulatedRsa:
    """L0(candidate | words) is a text-only simulator's belief.

    Args:
        base: S0 for B rounds.
        simulator: Gives L0.
        scene: What the simulator makes of those rounds' pictures.
        target: [B] the target's place.
        alpha: The weight of log L0.
        shortlist: Only this many of S0's likeliest words can be said at each position.
    """

    def __init__(
        self,
        base: Decoder,
        simulator: Simulator,
        scene: Scene,
        target: Tensor,
        alpha: float,
        shortlist: int,
    ) -> None:
        self.base, self.simulator, self.scene = base, simulator, scene
        self.target, self.alpha, self.shortlist = target, alpha, shortlist
        self.fed = target.new_empty(len(target), 0)
        """[B, T] SOS, then the words so far."""

    def advance(self, words: Tensor) -> Tensor:
        self.fed = torch.cat([self.fed, words[:, None]], dim=1)
        logits = self.base.advance(words)
        best, options = logits.topk(min(self.shortlist, logits.shape[1]))
        heard = options.masked_fill(options == EOS, PAD)  # ending adds no word
        prefix = self.fed[:, None, 1:].expand(-1, options.shape[1], -1)
        scores = self.simulator.alternatives(
            self.scene, torch.cat([prefix, heard[..., None]], dim=2)
        )
        literal = scores.log_softmax(dim=2)[torch.arange(len(words)), :, self.target]
        return logits.fill_(-torch.inf).scatter_(1, options, best + self.alpha * literal)

    def keep(self, rows: Tensor) -> None:
        self.base.keep(rows)
        self.scene, self.target, self.fed = (
            self.scene.select(rows),
            self.target[rows],
            self.fed[rows],
        )
