"""A frozen CLIP-family model: pictures and texts as unit vectors in one space."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from refgame_agents.pretrained.hub import ModelName, loading
from refgame_agents.pretrained.waiting import progress_if
from refgame_env.data.gallery import Gallery
from refgame_env.game.vocabulary import SPECIALS, Vocabulary
from refgame_env.support.cache import cached
from refgame_env.support.errors import RefgameError
from refgame_env.support.extras import require_extra
from refgame_env.support.fingerprints import code_digest, digest
from refgame_env.support.hub import revision
from refgame_env.support.progress import progress

_BATCH = 16
_WORD_ALONE = "a photo of {}"
_CENTRAL_WORDS = 100
_TRAINED_ON_LOWER_CASE = ("siglip", "siglip2")
"""SigLIP 2's tokenizer leaves it to the caller."""


class DualEncoder:
    """The model loads on first use, which a warm cache may spare.

    Args:
        name: A model on the Hugging Face Hub, or a folder.
        device: Where it runs.
        bfloat16: Whether it runs in bfloat16, and not in float32.
    """

    def __init__(self, name: str, device: torch.device, bfloat16: bool) -> None:
        require_extra(name, "clip", "transformers", "sentencepiece")
        self.name, self.device = str(name), device
        self.dtype = torch.bfloat16 if bfloat16 else torch.float32
        self.key = digest(code_digest(__name__), repr(ModelName(name)))
        """Like every cache key, it leaves out the device and what rounding that brings."""
        self._meanings: dict[str, NDArray[np.float32]] = {}

    @property
    def processor(self) -> Any:
        return _load_processor(self.name, self.key)

    @property
    def model(self) -> Any:
        return _load_model(self.name, self.key, self.device, self.dtype)

    def pictures(self, gallery: Gallery) -> NDArray[np.float32]:
        """[N, E] a whole gallery, through the cache."""

        def features(images: Sequence[int]) -> Any:
            pictures = [Image.fromarray(gallery.picture(image)) for image in images]
            inputs = self.processor(images=pictures, return_tensors="pt")
            return self.model.get_image_features(**inputs.to(self.device, self.dtype))

        def embed() -> dict[str, NDArray[np.float32]]:
            with progress(f"encoding pictures with {self.name}", len(gallery)) as advance:
                return {"pictures": np.stack(_embed(range(len(gallery)), features, advance))}

        return cached("clip", digest(self.key, gallery.fingerprint), embed)["pictures"]

    def texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[B, E]. Each distinct text is embedded once."""
        new = [text for text in dict.fromkeys(texts) if text not in self._meanings]
        self._meanings.update(zip(new, _embed(new, self._text_features), strict=True))
        return np.stack([self._meanings[text] for text in texts])

    def word_centre(self, vocabulary: Vocabulary) -> NDArray[np.float32]:
        """[E] the mean of the commonest words. Taken from a word, it leaves what is its own."""
        return self.words(vocabulary.words[len(SPECIALS) :][:_CENTRAL_WORDS]).mean(axis=0)

    def words(self, words: Sequence[str]) -> NDArray[np.float32]:
        """[W, E] what each word means on its own, through the cache."""
        return self.cached_texts([_WORD_ALONE.format(word) for word in words], "words")

    def cached_texts(self, texts: Sequence[str], kind: str) -> NDArray[np.float32]:
        """[B, E] through the cache, for texts that other seeds and datasets will need again."""
        rows = []
        description = f"encoding {len(texts):,} {kind} with {self.name}"
        with progress_if(len(texts) > 200, description, len(texts)) as advance:
            for text in texts:
                rows.append(self._cached_text(text))
                advance(1)
        return np.stack(rows)

    def _cached_text(self, text: str) -> NDArray[np.float32]:
        """Embedded alone, so that no batch affects its rounding."""
        key = digest(self.key, text)
        return cached("clip-text", key, lambda: {"text": self.texts([text])[0]})["text"]

    def _text_features(self, texts: Sequence[str]) -> Any:
        if self.model.config.model_type in _TRAINED_ON_LOWER_CASE:
            texts = [text.lower() for text in texts]
        # SigLIP reads its last position, and was trained on texts padded to the full length.
        length = self.model.config.text_config.max_position_embeddings
        inputs = self.processor(
            text=texts,
            padding="max_length",
            max_length=length,
            truncation=True,
            return_tensors="pt",
        )
        return self.model.get_text_features(**inputs.to(self.device))


# Every seed and domain has an encoder, and they share two models: a speaker's and a listener's.
# `key` is only there to tell a folder's models apart.
@lru_cache(maxsize=2)
def _load_processor(name: str, key: str) -> Any:
    from transformers import AutoProcessor

    with loading(name):
        return AutoProcessor.from_pretrained(name, revision=revision(name), trust_remote_code=False)


@lru_cache(maxsize=2)
@torch.inference_mode(False)
def _load_model(name: str, key: str, device: torch.device, dtype: torch.dtype) -> Any:
    from transformers import AutoModel

    with loading(name), torch.random.fork_rng(devices=[]):
        model, report = AutoModel.from_pretrained(
            name,
            revision=revision(name),
            trust_remote_code=False,
            dtype=dtype,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # so that they are reported, and refused below
        )
    if not hasattr(model, "get_text_features"):
        raise RefgameError(f"{name} is not a CLIP-family model: it embeds no text")
    if random := [*report["missing_keys"], *(tensor for tensor, *_ in report["mismatched_keys"])]:
        raise RefgameError(
            f"{name} is not a checkpoint of {type(model).__name__}: {len(random)} of its "
            f"tensors would be random, such as {min(random)}"
        )
    return model.to(device).eval().requires_grad_(False)


@torch.no_grad()
def _embed(
    items: Sequence[Any],
    features: Callable[[Sequence[Any]], Any],
    advance: Callable[[int], None] = lambda count: None,
) -> list[NDArray[np.float32]]:
    vectors: list[NDArray[np.float32]] = []
    for start in range(0, len(items), _BATCH):
        pooled = features(items[start : start + _BATCH]).pooler_output
        vectors.extend(torch.nn.functional.normalize(pooled.float()).cpu().numpy())
        advance(len(pooled))
    return vectors
