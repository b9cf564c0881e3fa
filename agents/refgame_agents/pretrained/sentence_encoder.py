"""A frozen sentence model: texts as unit vectors, near each other if they mean much the same."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from refgame_agents.pretrained.hub import ModelName, loading
from refgame_env.support.extras import require_extra
from refgame_env.support.hub import revision

_BATCH, _MOST_TOKENS = 64, 256


class SentenceEncoder:
    """Averages a text's token vectors, as sentence-transformers' models were trained to be read.

    Args:
        name: A model on the Hugging Face Hub, or a folder. It loads on first use.
        device: Where it runs.
    """

    def __init__(self, name: str, device: torch.device) -> None:
        require_extra(name, "clip", "transformers")
        self.name, self.device, self.key = str(name), device, repr(ModelName(name))
        self._meanings = _embedded(self.key, device)

    @torch.no_grad()
    def texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[B, E]. Each distinct text is embedded once."""
        new = sorted((text for text in dict.fromkeys(texts) if text not in self._meanings), key=len)
        for start in range(0, len(new), _BATCH):
            tokenizer, model = _load(self.name, self.key, self.device)
            batch = new[start : start + _BATCH]
            inputs = tokenizer(
                batch, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
            ).to(self.device)
            tokens = model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
            meanings = torch.nn.functional.normalize(tokens.sum(dim=1)).cpu().numpy()
            self._meanings.update(zip(batch, meanings, strict=True))
        return np.stack([self._meanings[text] for text in texts])


@lru_cache(maxsize=1)
def _embedded(key: str, device: torch.device) -> dict[str, NDArray[np.float32]]:
    """Shared, since a listener, its base and each seed's twin all read the same texts."""
    return {}


@lru_cache(maxsize=1)
@torch.inference_mode(False)
def _load(name: str, key: str, device: torch.device) -> tuple[Any, Any]:
    """`key` is only there to tell a folder's models apart."""
    from transformers import AutoModel, AutoTokenizer

    options: dict[str, Any] = {"revision": revision(name), "trust_remote_code": False}
    with loading(name), torch.random.fork_rng(devices=[]):
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        model = AutoModel.from_pretrained(name, dtype=torch.float32, **options)
    return tokenizer, model.to(device).eval().requires_grad_(False)
