"""The listener that knows what other people have called each picture."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy.linalg
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.loading.catalog import DEFAULT_READER
from refgame_agents.loading.saved import require_as_trained
from refgame_agents.models.text_similarity import Messages
from refgame_agents.pretrained.hub import ModelName
from refgame_agents.pretrained.sentence_encoder import SentenceEncoder
from refgame_env.game.randomness import derive
from refgame_env.game.views import ListenerView

DEFAULT_MODEL = ModelName(DEFAULT_READER)
MOST_EXAMPLES = 6000

_RIDGE, _TO_LOGITS = 0.6, 9
_STRICTNESS = 3
"""The power of the cosine between meanings, so that only close ones count."""


class Reader:
    """Makes texts ready to compare.

    Args:
        kit: Gives the device.
        model: The sentence model.
        meanings: Whether to use that model, beside the wording. By default, if the dataset's
            features come from a pretrained encoder too, so a generated world needs no download.
    """

    def __init__(self, kit: Kit, model: str, meanings: bool | None) -> None:
        is_used = bool(kit.gallery.encoder) if meanings is None else meanings
        self.encoder = SentenceEncoder(model, kit.workbench.device) if is_used else None

    def __call__(self, texts: Sequence[str]) -> Messages:
        return Messages.of(texts, self.encoder.texts(texts) if self.encoder else None)


class CorpusListener(Listener):
    """Knows what people called each picture in training. It does not look at the pictures.

    It is kernel ridge regression from up to 6,000 training utterances to their targets.

    Args:
        kit: Gives people's utterances.
        model: The sentence model that compares meanings.
        meanings: Whether to compare meanings, beside the wording. By default, unless the dataset
            needs no pretrained model for its pictures.
    """

    has_domain = False

    def __init__(
        self, kit: Kit, model: ModelName = DEFAULT_MODEL, meanings: bool | None = None
    ) -> None:
        super().__init__(kit)
        require_as_trained(kit, "model", "meanings")
        rounds = kit.data("train")
        rounds = rounds[derive("corpus", rounds.ids).argsort()[:MOST_EXAMPLES]]
        self.read = Reader(kit, model, meanings)
        self.examples = self.read(kit.human_utterances(rounds))
        named, targets = np.unique(rounds.target_image, return_inverse=True)
        self.columns = np.full(len(kit.gallery), len(named))  # the last is for all the others
        self.columns[named] = np.arange(len(named))

        make = partial(_Votes, len(rounds), len(named) + 1)
        inputs, train = self.read.encoder and self.read.encoder.key, partial(self._train, targets)
        self.votes = (
            kit.trained("corpus", __name__, inputs, make, train).votes.cpu().float().numpy()
        )

    def listen(self, view: ListenerView) -> NDArray[np.float64]:
        similarity = self.read(view.texts).similarity(self.examples, _STRICTNESS)
        rows = zip(similarity, self.columns[view.images], strict=True)
        return _TO_LOGITS * np.array([own @ self.votes[:, columns] for own, columns in rows])

    def _train(self, targets: NDArray[np.int64], net: "_Votes") -> None:
        kernel = self.examples.similarity(self.examples, _STRICTNESS)
        kernel[np.diag_indices_from(kernel)] += _RIDGE
        wanted = targets[:, None] == np.arange(net.votes.shape[1])
        net.votes.copy_(torch.from_numpy(scipy.linalg.solve(kernel, 1.0 * wanted, assume_a="pos")))


class _Votes(nn.Module):
    votes: Tensor
    """[examples, pictures] what likeness to each example says for each picture."""

    def __init__(self, examples: int, pictures: int) -> None:
        super().__init__()
        self.register_buffer("votes", torch.zeros(examples, pictures))
