"""A zero-shot listener: any CLIP-family model from the Hugging Face Hub."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from refgame_agents.base import Listener
from refgame_agents.catalog import DEFAULT_CLIP
from refgame_agents.kit import Kit
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_agents.pretrained.hub import ModelName
from refgame_env.errors import RefgameError
from refgame_env.views import ListenerView

_DEFAULT_MODEL = ModelName(DEFAULT_CLIP)


class ClipListener(Listener):
    """Zero-shot: picks the picture whose embedding is nearest to the utterance's."""

    has_domain = False

    def __init__(self, kit: Kit, model: ModelName = _DEFAULT_MODEL) -> None:
        super().__init__(kit)
        if not kit.gallery.has_pictures:
            raise RefgameError("clip looks at pictures, and this dataset has only features")
        self.encoder = DualEncoder(model, kit.workbench.device, kit.workbench.trains_in_bfloat16)

    def listen(self, view: ListenerView) -> NDArray[np.float32]:
        meanings = self.encoder.texts(view.texts)
        return np.einsum("bkd,bd->bk", self._pictures[view.images], meanings)

    @cached_property
    def _pictures(self) -> NDArray[np.float32]:
        return self.encoder.pictures(self.kit.gallery)
