"""The domain-agnostic listener: the frozen `clip` listener, with a path for gradients."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.pragmatic.nets import up_to_end
from refgame_agents.pragmatic.pieces import Pieces
from refgame_agents.pragmatic.shortcuts import OneDnnLinears, RecentUtterances, last_position_only
from refgame_agents.pragmatic.straight_through import RelaxedUtterances
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_env.data.gallery import Gallery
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

        self._scale = cached("clip-scale", encoder.key, read_scale)["scale"]
        # No run plays the validation games, so their pictures wait until somebody does.
        dataset = kit.workbench.dataset
        played = np.concatenate([dataset.split(s).images for s in ("train", "test_unseen")])
        self._is_embedded = kit.workbench.tensor(np.isin(range(len(kit.gallery)), played))
        vectors = self._embed(self._is_embedded)
        self._pictures = vectors.new_zeros(len(kit.gallery), vectors.shape[1])
        self._pictures[self._is_embedded] = vectors
        self.reset()

    def reset(self) -> None:
        self._recent = RecentUtterances()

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
        with (
            embedding.register_forward_hook(splice),
            as_it_listens,
            last_position_only(model),
            self._recent.recalled(draft.tokens),
        ):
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
        if not self._is_embedded[images].all():
            self._pictures[~self._is_embedded] = self._embed(~self._is_embedded)
            self._is_embedded[:] = True
        return (self._pictures[images] * meanings[:, None]).sum(dim=2).log_softmax(dim=1)

    def _embed(self, wanted: Tensor) -> Tensor:
        """[N] true of n pictures -> [n, E]"""
        selection = Selection(self.kit.gallery, np.flatnonzero(wanted.cpu().numpy()))
        with OneDnnLinears():
            return self.kit.workbench.tensor(self._encoder.pictures(selection) * self._scale)

    def _meanings(self, texts: list[str]) -> NDArray[np.float32]:
        distinct, row_of = np.unique(np.array(texts, object), return_inverse=True)

        def embed() -> Arrays:
            with last_position_only(self._encoder.model), OneDnnLinears():
                return {"texts": self._encoder.texts(distinct.tolist())}

        key = digest(self._encoder.key, distinct.tolist())
        return cached("clip-texts", key, embed)["texts"][row_of]


class Selection(Gallery):
    """Some of a gallery's pictures."""

    def __init__(self, gallery: Gallery, images: NDArray[np.int64]) -> None:
        super().__init__(gallery.ids[images].tolist(), digest(gallery.fingerprint, images.tolist()))
        self._gallery, self._images = gallery, images

    def picture(self, image: int) -> NDArray[np.uint8]:
        return self._gallery.picture(self._images[image])

    def _compute_features(self) -> NDArray[np.float32]:
        return self._gallery.features[self._images]
