"""The frozen speaker, as agents use it: encode a view, next-word logits, sample, score."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from refgame_agents.models.decoding import Decoder, decode, draft_keys
from refgame_agents.models.layers import in_order_of_length, trim
from refgame_agents.models.speaker import Plan, SpeakerNet, with_end
from refgame_agents.models.stepping import FrozenDecoder, LstmDecoder
from refgame_agents.workbench import Workbench
from refgame_env.game.views import SpeakerView
from refgame_env.support.fingerprints import digest

_BATCHES_OF_DRAFTS_KEPT = 256


class LanguageModel:
    def __init__(self, bench: Workbench, net: SpeakerNet) -> None:
        self.workbench = bench
        self.net = net
        self.vocabulary = bench.dataset.vocabulary
        self._recent_drafts: dict[str, Tensor] = {}

    def encode(self, view: SpeakerView) -> Plan:
        bench = self.workbench
        previous = trim(bench.tokens(view.previous))

        def encode(previous: Tensor, images: Tensor, target: Tensor) -> Plan:
            h0, memory, padding = self.net.encode(bench.look_up(images), target, previous)
            short = previous.shape[1] - padding.shape[1]
            return Plan(h0, pad(memory, (0, 0, 0, short)), pad(padding, (0, short), value=True))

        columns = previous, bench.tensor(view.images), bench.tensor(view.target)
        return Plan(*in_order_of_length(encode, *columns))

    def decoder(self, plan: Plan, words: int | None = None) -> Decoder:
        """It gives the logits of the first `words` words, which are the commonest, or of all."""
        is_learning = plan.h0.requires_grad or any(p.requires_grad for p in self.net.parameters())
        if words is None and is_learning:
            return LstmDecoder(self.net, plan)  # slower, but it follows updates and has gradients
        return FrozenDecoder(self.net, plan, words)

    def sample(
        self, source: Plan | Decoder, keys: NDArray[np.int64], top_p: float | None = None
    ) -> Tensor:
        """Tokens [B, T] from a plan or any decoder. Equal `keys` [B] give equal noise."""
        bench = self.workbench
        decoder = self.decoder(source) if isinstance(source, Plan) else source
        top_p = bench.settings.top_p if top_p is None else top_p
        return trim(decode(decoder, keys, top_p, bench.dataset.max_tokens, bench.device))

    def score(self, plan: Plan, tokens: Tensor) -> Tensor:
        """[B] the log-probability of each utterance of tokens [B, T], with its end."""
        return self.net.log_probs(plan, with_end(trim(tokens))).sum(dim=1)

    def texts(self, tokens: Tensor) -> list[str]:
        return self.vocabulary.decode(tokens.cpu().numpy())

    def tokens(self, texts: Sequence[str]) -> Tensor:
        return self.workbench.tokens(texts)

    def drafts(self, view: SpeakerView, count: int, top_p: float | None = None) -> Tensor:
        """Tokens [B, count, T]. A round's first draft is what `baseline` says.

        Recent drafts are remembered, since speakers ask for the same ones for each audience.
        """
        rounds = view.rounds
        asked = digest(
            count, top_p, view.previous, np.c_[rounds.keys, rounds.target, rounds.images].tolist()
        )
        if asked not in self._recent_drafts:
            keys = draft_keys(rounds.keys, count)
            rows = torch.arange(len(view), device=self.workbench.device).repeat_interleave(count)
            tokens = self.sample(self.encode(view).select(rows), keys.ravel(), top_p)
            if len(self._recent_drafts) == _BATCHES_OF_DRAFTS_KEPT:
                self._recent_drafts.popitem()  # the newest: each audience asks from the start
            self._recent_drafts[asked] = tokens.unflatten(0, (-1, count))
        return self._recent_drafts[asked].clone()
