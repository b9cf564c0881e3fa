"""A zero-shot listener that sees through two image-text models."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refgame_agents.base import Listener, require_pictures
from refgame_agents.kit import Kit
from refgame_agents.loading.catalog import DEFAULT_CLIP
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_agents.pretrained.hub import ModelName
from refgame_env.data.gallery import Gallery
from refgame_env.game.views import ListenerView

_FIRST, _SECOND = ModelName(DEFAULT_CLIP), ModelName("google/siglip2-base-patch16-224")
_CENTRING = 0.75
"""The share of the common words' mean vector that is taken from each text's."""
COSINES_TO_LOGITS = 80


class ClipEnsembleListener(Listener):
    """Zero-shot: averages two models' cosines, less each picture's pull on any common word.

    Args:
        kit: Gives the pictures, and the commonest words of the training utterances.
        first: A CLIP-family model.
        second: Another. The default is the one that the built-in speakers see through.
    """

    has_domain = False

    def __init__(self, kit: Kit, first: ModelName = _FIRST, second: ModelName = _SECOND) -> None:
        super().__init__(kit)
        bench = kit.workbench
        bench.dataset.split_name("train")  # refuses a dataset with no training utterances
        self.encoders = [
            DualEncoder(model, bench.device, bench.trains_in_bfloat16) for model in (first, second)
        ]

    @staticmethod
    def check_pairing(options: Mapping[str, Any], gallery: Gallery, has_domain: bool) -> None:
        require_pictures("clip-ensemble", gallery)

    def listen(self, view: ListenerView) -> NDArray[np.float32]:
        cosines = [
            np.einsum("bkd,bd->bk", pictures[view.images], encoder.texts(view.texts) - centre)
            for encoder, (pictures, centre) in zip(self.encoders, self._spaces, strict=True)
        ]
        return COSINES_TO_LOGITS * np.mean(cosines, axis=0)

    @cached_property
    def _spaces(self) -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]:
        """For each model, the pictures [N, E] and what is taken from every text [E]."""
        return [
            (e.pictures(self.kit.gallery), _CENTRING * e.word_centre(self.kit.vocabulary))
            for e in self.encoders
        ]
