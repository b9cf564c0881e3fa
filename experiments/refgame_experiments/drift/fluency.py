"""A language model of people's utterances that sees no pictures, to measure perplexity with."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from refgame_agents.kit import Kit
from refgame_agents.models.layers import trim
from refgame_agents.models.speaker import log_probs_of, with_end, words_before
from refgame_agents.settings import Training
from refgame_agents.training.fit import Examples, fit, human_examples
from refgame_agents.training.stages import Curve, load_or_train, stage_key
from refgame_env.game.vocabulary import PAD, SPECIALS, UNK

_WIDTH, _BATCH = 160, 256
_TRAINING = Training(
    learning_rate=8e-3, batch_size=128, epochs=5, patience=5, schedule="one-cycle", weight_decay=0.1
)


class FluencyNet(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, _WIDTH)
        self.read = nn.LSTM(_WIDTH, _WIDTH, batch_first=True)
        self.dropout = nn.Dropout(0.1)
        self.to_words = nn.Linear(_WIDTH, words)

    def forward(self, tokens: Tensor) -> Tensor:
        """tokens [B, T] -> [B] the log-probability of each utterance, with its end"""
        tokens = with_end(trim(tokens.where(tokens < self.embed.num_embeddings, UNK)))
        states, _ = self.read(self.embed(words_before(tokens)))
        return log_probs_of(tokens, self.to_words(self.dropout(states[tokens != PAD]))).sum(dim=1)


class FluencyJudge:
    """Words used only once in training count as <unk>, so that new words have a probability."""

    def __init__(self, kit: Kit) -> None:
        self._bench, self.key = kit.workbench, stage_key(kit, __name__)
        examples = human_examples(kit, "train")
        counts = examples(0)["tokens"].flatten().bincount()[len(SPECIALS) :]
        make = partial(FluencyNet, len(SPECIALS) + int((counts > 1).sum()))

        def train(net: FluencyNet) -> Curve:
            def log_prob(batch: Examples) -> Tensor:
                return net(batch["tokens"])

            def loss(batch: Examples) -> Tensor:
                return -log_prob(batch).mean()

            validation = human_examples(kit, "val")(0)
            return fit(
                kit, net, _TRAINING, "the fluency judge", examples, validation, loss, log_prob
            )

        self.net = load_or_train(kit, "fluency", self.key, make, train)

    def log_probs(self, texts: Sequence[str]) -> NDArray[np.float64]:
        distinct = sorted(dict.fromkeys(texts), key=len)
        values: list[float] = []
        for start in range(0, len(distinct), _BATCH):
            values += self.net(self._bench.tokens(distinct[start : start + _BATCH])).tolist()
        by_text = dict(zip(distinct, values, strict=True))
        return np.array([by_text[text] for text in texts])
