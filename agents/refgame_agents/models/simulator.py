"""The two-stream simulator (section 5.3 and appendix A.3)."""

from typing import TYPE_CHECKING

from torch import Tensor, nn

from refgame_agents.models.layers import (
    CandidateScorer,
    WordPooling,
    padding_of,
    standardize,
    trim,
)
from refgame_agents.models.listener import Scene
from refgame_agents.models.wide import ContextLinear, Dropout
from refgame_env.game.vocabulary import PAD

if TYPE_CHECKING:
    from refgame_agents.settings import Network


class SimulatorNet(nn.Module):
    """Predicts a listener's choice from the utterance and from h0, through shared layers."""

    def __init__(
        self, words: int, candidates: int, features: int, h0_width: int, size: "Network"
    ) -> None:
        super().__init__()
        self.dropout = Dropout(size.dropout)
        self.embed = nn.Embedding(words, h0_width, padding_idx=PAD)
        nn.init.xavier_uniform_(self.embed.weight[1:])
        self.see_context = nn.Sequential(
            ContextLinear(candidates * features, size.hidden),
            nn.LeakyReLU(),
            nn.Linear(size.hidden, size.hidden),
            nn.LeakyReLU(),
        )
        self.hear = nn.Linear(h0_width, size.hidden)
        self.mix = nn.Linear(size.hidden, size.hidden)
        self.pool = WordPooling(size.hidden, size.attention)
        self.scorer = CandidateScorer(features, size.hidden)

    def look(self, features: Tensor) -> Scene:
        """features [B, K, D]"""
        features = self.dropout(features)
        context = standardize(self.see_context(features.flatten(1)))
        return Scene(context, self.scorer.embed(features))

    def forward(self, scene: Scene, tokens: Tensor, h0: Tensor) -> Tensor:
        """tokens [B, T] and h0 [B, E] -> scores [B, K]"""
        if self.training:  # its batches are alike in length, and a new shape costs a new kernel
            tokens = trim(tokens)
            said = self.pool(self._ground(self.embed(tokens), scene.context[:, None]), tokens)
        else:
            real = ~padding_of(tokens)
            context = scene.context.index_select(0, real.nonzero()[:, 0])
            said = self.pool.over_real(self._ground(self.embed(tokens[real]), context), real)
        planned = standardize(self._ground(standardize(h0), scene.context))
        return self.scorer.score(scene.candidates, said * planned)

    def _ground(self, inputs: Tensor, context: Tensor) -> Tensor:
        heard = standardize(nn.functional.leaky_relu(self.hear(self.dropout(inputs))))
        return self.mix(heard * context).relu()
