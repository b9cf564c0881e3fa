"""The frozen speaker, as agents use it: encode a view, next-word logits, sample, score."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_agents.decoding import Decoder, decode
from refgame_agents.nets.layers import trim
from refgame_agents.nets.speaker import Plan, SpeakerNet, with_end
from refgame_agents.workbench import Workbench
from refgame_env.fingerprints import digest
from refgame_env.randomness import derive
from refgame_env.views import SpeakerView

_BATCHES_OF_DRAFTS_KEPT = 256


class LstmDecoder:
    """The language model's next-word logits, one word at a time."""

    def __init__(self, net: SpeakerNet, plan: Plan) -> None:
        self.net, self.plan = net, plan
        self.hidden = self.cell = plan.h0

    def advance(self, words: Tensor) -> Tensor:
        self.hidden, self.cell = self.net.step(words, self.hidden, self.cell)
        read_out = self.read_out()
        if _suits_onednn(read_out):
            return self.logits(read_out.to_mkldnn()).to_dense()
        return self.logits(read_out)

    def logits(self, read_out: Tensor) -> Tensor:
        return self.net.logits(read_out)

    def read_out(self) -> Tensor:
        return self.net.read_out(self.plan, self.hidden[:, None]).squeeze(1)

    def keep(self, rows: Tensor) -> None:
        self.plan = self.plan.select(rows)
        self.hidden, self.cell = self.hidden[rows], self.cell[rows]


def _suits_onednn(batch: Tensor) -> bool:
    """On AMD processors its float32 product is twice as fast as the default, MKL's."""
    is_plain = (
        batch.is_cpu and batch.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    )
    return is_plain and len(batch) >= 16 and torch.backends.mkldnn.is_available()


class LanguageModel:
    def __init__(self, bench: Workbench, net: SpeakerNet) -> None:
        self.workbench = bench
        self.net = net
        self.vocabulary = bench.dataset.vocabulary
        self._recent_drafts: dict[str, Tensor] = {}

    def encode(self, view: SpeakerView) -> Plan:
        bench = self.workbench
        previous = bench.tokens(view.previous)
        return self.net.encode(bench.pictures(view.images), bench.tensor(view.target), previous)

    def decoder(self, plan: Plan) -> LstmDecoder:
        return LstmDecoder(self.net, plan)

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
            keys = derive(rounds.keys[:, None], "draft", np.arange(count))
            keys[:, 0] = rounds.keys
            rows = torch.arange(len(view), device=self.workbench.device).repeat_interleave(count)
            tokens = self.sample(self.encode(view).select(rows), keys.ravel(), top_p)
            if len(self._recent_drafts) == _BATCHES_OF_DRAFTS_KEPT:
                self._recent_drafts.popitem()
            self._recent_drafts[asked] = tokens.unflatten(0, (-1, count))
        return self._recent_drafts[asked].clone()
