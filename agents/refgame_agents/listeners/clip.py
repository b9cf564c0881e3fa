"""A zero-shot listener: any CLIP-family model from the Hugging Face Hub."""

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

_DEFAULT_MODEL = ModelName(DEFAULT_CLIP)


class ClipListener(Listener):
    """Zero-shot: picks the picture whose embedding is nearest to the utterance's.

    Args:
        kit: Gives the pictures.
        model: The CLIP-family model that embeds both.
    """

    has_domain = False

    def __init__(self, kit: Kit, model: ModelName = _DEFAULT_MODEL) -> None:
        super().__init__(kit)
        self.check_pairing({}, kit.gallery, self.has_domain)  # as a judge, no zoo builds it
        self.encoder = DualEncoder(model, kit.workbench.device, kit.workbench.trains_in_bfloat16)

    @staticmethod
    def check_pairing(options: Mapping[str, Any], gallery: Gallery, has_domain: bool) -> None:
        require_pictures("clip", gallery)

    def listen(self, view: ListenerView) -> NDArray[np.float32]:
        meanings = self.encoder.texts(view.texts)
        return np.einsum("bkd,bd->bk", self._pictures[view.images], meanings)

    @cached_property
    def _pictures(self) -> NDArray[np.float32]:
        return self.encoder.pictures(self.kit.gallery)
