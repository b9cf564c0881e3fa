"""The pretrained model's whole vocabulary, which every network here shares."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from refgame_agents.pretrained.hub import loading
from refgame_env.support.errors import RefgameError
from refgame_env.support.extras import require_extra


class Pieces:
    """Words and parts of words. In a row of tokens, `end` closes the utterance and pads it."""

    def __init__(self, model: str) -> None:
        require_extra(model, "clip", "transformers", "sentencepiece")
        from transformers import AutoTokenizer

        self.model = model
        with loading(model):
            self.tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
        if self.tokenizer.eos_token_id is None:
            raise RefgameError(f"{model} has no token that ends a text; use a CLIP or SigLIP model")
        self.end: int = self.tokenizer.eos_token_id

    def __len__(self) -> int:
        return len(self.tokenizer)

    def encode(self, texts: Sequence[str]) -> NDArray[np.int64]:
        """[B, T], with at least one `end` in each row."""
        distinct, row_of = np.unique(np.array(texts, object), return_inverse=True)
        rows = self.tokenizer(distinct.tolist(), add_special_tokens=False).input_ids
        width = max(map(len, rows)) + 1
        return np.array([row + [self.end] * (width - len(row)) for row in rows])[row_of]

    def decode(self, tokens: NDArray[np.int64]) -> list[str]:
        distinct, row_of = np.unique(tokens, axis=0, return_inverse=True)
        texts = self.tokenizer.batch_decode(distinct.tolist(), skip_special_tokens=True)
        # A byte-level vocabulary can spell NUL, which no utterance may hold.
        return [" ".join(texts[row].replace("\0", " ").split()) for row in row_of]
