"""The two-stream simulator (section 5.3 and appendix A.3), and any simulator in a speaker's use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, leaky_relu

from refgame_agents.language_model import LanguageModel
from refgame_agents.models.fit_simulator import FitSimulatorNet
from refgame_agents.models.layers import (
    CandidateScorer,
    Dropout,
    WordPooling,
    distinct,
    in_order_of_length,
    padding_of,
    see_in_place,
    standardize,
    trim,
)
from refgame_agents.models.listener import ListenerNet, Scene
from refgame_agents.workbench import Workbench
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import PAD
from refgame_env.support.errors import RefgameError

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
            nn.Linear(candidates * features, size.hidden),
            nn.LeakyReLU(),
            nn.Linear(size.hidden, size.hidden),
            nn.LeakyReLU(),
        )
        self.hear = nn.Linear(h0_width, size.hidden)
        self.mix = nn.Linear(size.hidden, size.hidden)
        self.pool = WordPooling(size.hidden, size.attention)
        self.scorer = CandidateScorer(features, size.hidden)

    def look(self, features: Tensor, images: Tensor) -> Scene:
        """images [B, K] are rows of features [N, D]"""
        shown, places = distinct(images)
        seen = self.dropout(embedding(shown, features).to(self.embed.weight.dtype))
        first, *others = self.see_context
        context = see_in_place(cast(nn.Linear, first), seen, places)
        for layer in others:
            context = layer(context)
        return Scene(standardize(context), embedding(places, self.scorer.embed(seen)))

    def forward(self, scene: Scene, tokens: Tensor, h0: Tensor) -> Tensor:
        """tokens [B, T] and h0 [B, E] -> scores [B, K]"""
        tokens = trim(tokens)
        words, places = distinct(tokens)
        heard = embedding(places, self._hear(self.embed(words)))
        said = self.pool(self._ground(heard, scene.context[:, None]), tokens)
        planned = standardize(self._ground(self._hear(standardize(h0)), scene.context))
        return self.scorer.score(scene.candidates, said * planned)

    def _hear(self, inputs: Tensor) -> Tensor:
        return standardize(leaky_relu(self.hear(self.dropout(inputs))))

    def _ground(self, heard: Tensor, context: Tensor) -> Tensor:
        return self.mix(heard * context).relu()


AnySimulatorNet = SimulatorNet | ListenerNet | FitSimulatorNet


class Simulator:
    """Predicts a listener's choice: the softmax of its scores is its belief.

    `net` is the two-stream network, or a `ListenerNet` that reads the text alone. `model` gives
    the h0 behind a text.
    """

    def __init__(self, bench: Workbench, model: LanguageModel, net: AnySimulatorNet) -> None:
        self._bench, self._model = bench, model
        self.net: Any = net
        self.text_only = getattr(net, "text_only", isinstance(net, ListenerNet))

    def look(self, view: SpeakerView) -> Scene:
        """The work that depends on the pictures alone, to reuse for many utterances."""
        return self.net.look(self._model.features, self._bench.tensor(view.images))

    def __call__(self, scene: Scene, tokens: Tensor, h0: Tensor | None = None) -> Tensor:
        """Scores [B, K] for tokens [B, T]. Only a two-stream simulator reads h0 [B, H]."""
        if self.text_only:
            return self.net(scene, tokens)

        def scores(tokens: Tensor, h0: Tensor, *seen: Tensor) -> list[Tensor]:
            return [self.net(Scene(*seen), tokens, h0)]

        assert h0 is not None
        return in_order_of_length(scores, tokens, h0, *scene)[0]

    def scores(self, view: SpeakerView, texts: Sequence[str]) -> Tensor:
        """Scores [B, K] for one text per round, with the unsteered h0."""
        h0 = None if self.text_only else self._model.encode(view).h0
        return self(self.look(view), self._model.tokens(texts), h0)

    def alternatives(self, scene: Scene, tokens: Tensor) -> Tensor:
        """A text-only simulator's scores [B, N, K] for N utterances per round [B, N, T].

        A word means the same in all of a round's utterances, so each is weighed once.
        """
        if not self.text_only:
            raise RefgameError("alternatives needs kit.simulator(text_only=True)")
        ordered, order = tokens.flatten(1).sort(dim=1)
        rank = (ordered.diff(dim=1, prepend=ordered[:, :1]) != 0).cumsum(dim=1)
        distinct = rank.new_zeros(len(rank), int(rank.max()) + 1).scatter_(1, rank, ordered)
        place = torch.empty_like(rank).scatter_(1, order, rank).view_as(tokens)
        energies, scores = self.net.evidence(scene, distinct)
        rows = torch.arange(len(tokens), device=tokens.device)[:, None, None]
        weights = energies[rows, place].masked_fill(padding_of(tokens), -torch.inf).softmax(dim=2)
        return (weights[..., None] * scores[rows, place]).sum(dim=2)
