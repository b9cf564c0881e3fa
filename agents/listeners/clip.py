"""A zero-shot listener: any CLIP-family model from the Hugging Face Hub."""

from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from refgame_agents.base import Listener
from refgame_agents.catalog import DEFAULT_CLIP
from refgame_agents.kit import Kit
from refgame_env.errors import RefgameError
from refgame_env.fingerprints import code_digest, digest
from refgame_env.progress import progress
from refgame_env.store import cached
from refgame_env.views import ListenerView

_BATCH = 16


class ClipListener(Listener):
    """Zero-shot: picks the picture whose embedding is nearest to the utterance's."""

    has_domain = False

    def __init__(self, kit: Kit, model: str = DEFAULT_CLIP) -> None:
        super().__init__(kit)
        if not all(map(find_spec, ("transformers", "sentencepiece"))):
            raise RefgameError("clip needs an extra: in refgame's folder, pip install '.[clip]'")
        self.name = model
        bench = kit.workbench
        self.dtype = torch.bfloat16 if bench.trains_in_bfloat16 else torch.float32
        self.key = digest(code_digest(__name__), model, kit.gallery.fingerprint, str(self.dtype))
        self._meanings: dict[str, NDArray[np.float32]] = {}

    def listen(self, view: ListenerView) -> NDArray[np.float32]:
        new = [text for text in dict.fromkeys(view.texts) if text not in self._meanings]
        self._meanings.update(zip(new, self._embed(new, self._text_features), strict=True))
        meanings = np.stack([self._meanings[text] for text in view.texts])
        return np.einsum("bkd,bd->bk", self._pictures[view.images], meanings)

    @cached_property
    def _pictures(self) -> NDArray[np.float32]:
        def embed() -> dict[str, NDArray[np.float32]]:
            images = range(len(self.kit.gallery))
            with progress(f"encoding pictures with {self.name}", len(images)) as advance:
                return {"pictures": np.stack(self._embed(images, self._image_features, advance))}

        return cached("clip", self.key, embed)["pictures"]

    @cached_property
    def _pretrained(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoProcessor, logging

        logging.set_verbosity_error()  # SigLIP's own configuration draws warnings
        try:
            processor = AutoProcessor.from_pretrained(self.name)
            model = AutoModel.from_pretrained(self.name, dtype=self.dtype)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise RefgameError(f"cannot load {self.name} ({cause})") from error
        if not hasattr(model, "get_text_features"):
            raise RefgameError(f"{self.name} is not a CLIP-family model: it embeds no text")
        return model.to(self.kit.workbench.device).eval(), processor

    def _text_features(self, texts: Sequence[str]) -> Any:
        model, processor = self._pretrained
        # SigLIP reads its last position, and was trained on texts padded to the full length.
        length = model.config.text_config.max_position_embeddings
        inputs = processor(
            text=texts,
            padding="max_length",
            max_length=length,
            truncation=True,
            return_tensors="pt",
        )
        return model.get_text_features(**inputs.to(model.device))

    def _image_features(self, images: Sequence[int]) -> Any:
        model, processor = self._pretrained
        pictures = [Image.fromarray(self.kit.gallery.picture(image)) for image in images]
        inputs = processor(images=pictures, return_tensors="pt")
        return model.get_image_features(**inputs.to(model.device, self.dtype))

    @torch.no_grad()
    def _embed(
        self,
        items: Sequence[Any],
        features: Callable[[Sequence[Any]], Any],
        advance: Callable[[int], None] = lambda count: None,
    ) -> list[NDArray[np.float32]]:
        """A unit vector for each item."""
        vectors: list[NDArray[np.float32]] = []
        for start in range(0, len(items), _BATCH):
            pooled = features(items[start : start + _BATCH]).pooler_output
            vectors.extend(torch.nn.functional.normalize(pooled.float()).cpu().numpy())
            advance(len(pooled))
        return vectors
