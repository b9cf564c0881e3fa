"""The domain-agnostic listener: the frozen `clip` listener, with a path for gradients."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.pragmatic.nets import up_to_end
from refgame_agents.pragmatic.pieces import Pieces
from refgame_agents.pragmatic.straight_through import RelaxedUtterances
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_env.game.views import ListenerView
from refgame_env.support.cache import Arrays, cached
from refgame_env.support.fingerprints import code_digest, digest


class DomainAgnosticListener(Listener):
    """Its scores are log-probabilities, at the temperature that the model was pretrained with."""

    has_domain = False

    def __init__(self, kit: Kit, pieces: Pieces, encoder: DualEncoder) -> None:
        super().__init__(kit)
        self.key = digest(code_digest(__name__), encoder.key)
        self._pieces, self._encoder = pieces, encoder

        def read_scale() -> Arrays:
            return {"scale": encoder.model.logit_scale.float().exp().cpu().numpy()}

        scale = cached("clip-scale", encoder.key, read_scale)["scale"]
        self._pictures = kit.workbench.tensor(encoder.pictures(kit.gallery) * scale)

    def listen(self, view: ListenerView) -> Tensor:
        tensor = self.kit.workbench.tensor
        return self._judge(tensor(view.images), tensor(self._meanings(view.texts)))

    def teach(self, images: Tensor, draft: RelaxedUtterances) -> Tensor:
        model = self._encoder.model
        embedding = model.text_model.embeddings.token_embedding
        framed, start = self._frame(draft.tokens)
        said = up_to_end(draft.tokens, self._pieces.end)[..., None]

        def splice(module: object, inputs: object, embedded: Tensor) -> Tensor:
            before, utterance, after = embedded.tensor_split([start, start + said.shape[1]], dim=1)
            utterance = torch.where(said, draft.embed(embedding.weight), utterance)
            return torch.cat([before, utterance, after], dim=1)

        # These models take token ids only, so the differentiable embeddings go in by a hook.
        as_it_listens = torch.autocast(images.device.type, enabled=False)
        with embedding.register_forward_hook(splice), as_it_listens:
            meanings = model.get_text_features(input_ids=framed).pooler_output
        return self._judge(images, torch.nn.functional.normalize(meanings.float()))

    def _frame(self, tokens: Tensor) -> tuple[Tensor, int]:
        """Tokens as the model's processor would lay them out, and where the utterance starts."""
        tokenizer = self._pieces.tokenizer
        length = self._encoder.model.config.text_config.max_position_embeddings
        empty = tokenizer("", padding="max_length", max_length=length).input_ids
        start = empty.index(self._pieces.end)
        framed = tokens.new_tensor(empty).repeat(len(tokens), 1)
        said = up_to_end(tokens, self._pieces.end)
        framed[:, start : start + tokens.shape[1]] = tokens.where(said, tokenizer.pad_token_id)
        return framed, start

    def _judge(self, images: Tensor, meanings: Tensor) -> Tensor:
        return (self._pictures[images] * meanings[:, None]).sum(dim=2).log_softmax(dim=1)

    def _meanings(self, texts: list[str]) -> NDArray[np.float32]:
        distinct, row_of = np.unique(np.array(texts, object), return_inverse=True)
        key = digest(self._encoder.key, distinct.tolist())
        stored = cached(
            "clip-texts", key, lambda: {"texts": self._encoder.texts(distinct.tolist())}
        )
        return stored["texts"][row_of]
