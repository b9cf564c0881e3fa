"""The listener that compares the candidates with each other."""

from functools import partial

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn.functional import cross_entropy

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.models.contextual import ContextualNet, Reading
from refgame_agents.models.layers import in_order_of_length
from refgame_agents.models.spelling import Spelled, Speller
from refgame_agents.training.fit import Examples, fit
from refgame_agents.training.stages import Curve
from refgame_env.game.views import ListenerView
from refgame_env.game.vocabulary import PAD

_BATCH_LOSS_WEIGHT = 0.7
_LARGEST_FEATURE = 6
# A small dataset gets smaller batches, or it would get too few updates to learn from.
_UPDATES_AN_EPOCH, _LEAST_BATCH = 32, 16


class ContextualListener(Listener):
    """Trained on any features. It compares the candidates, in any order and number.

    Args:
        kit: Gives people's utterances, the features and the settings `contextual.*`.
    """

    has_domain = False
    depends_on_seed = True

    def __init__(self, kit: Kit) -> None:
        super().__init__(kit)
        size = kit.settings.contextual
        self.speller = Speller(kit.human_utterances(kit.data("train")))
        self.features = _scaled_features(kit)
        make = partial(ContextualNet, len(self.speller), self.features.shape[1], size)
        self.net = kit.trained("contextual", __name__, size, make, self._train)

    def listen(self, view: ListenerView) -> Tensor:
        bench = self.kit.workbench
        words, pieces = self.speller.spell(view.texts, bench.device)

        def scores(words: Tensor, images: Tensor) -> list[Tensor]:
            return [self.net(self.features[images].to(bench.dtype), Spelled(words, pieces)).scores]

        return in_order_of_length(scores, words, bench.tensor(view.images))[0]

    def _train(self, net: ContextualNet) -> Curve:
        kit, bench = self.kit, self.kit.workbench
        train, val = kit.data("train"), kit.data("val")
        texts = kit.human_utterances(train) + kit.human_utterances(val)
        words, pieces = self.speller.spell(texts, bench.device)
        training, validation = (
            {
                "images": bench.tensor(rounds.images),
                "label": bench.tensor(rounds.target),
                "words": said,
                "length": (said != PAD).sum(dim=1),
            }
            for rounds, said in zip((train, val), words.split([len(train), len(val)]), strict=True)
        )

        def read(batch: Examples) -> Reading:
            return net(self.features[batch["images"]], Spelled(batch["words"], pieces))

        size = kit.settings.contextual
        batch_size = min(size.batch_size, max(_LEAST_BATCH, len(train) // _UPDATES_AN_EPOCH))
        return fit(
            kit,
            net,
            replace(size, batch_size=batch_size),
            "the contextual listener",
            lambda epoch: training,
            validation,
            loss=lambda batch: _loss(read(batch), batch["label"]),
            score=lambda batch: (read(batch).scores.argmax(dim=1) == batch["label"]).float(),
            measure="accuracy",
        )


def _loss(reading: Reading, target: Tensor) -> Tensor:
    """Find each target [B] in its round, and also among all of the batch's candidates.

    A round's few distractors say little about what a word means. A batch's say much more.
    """
    rounds, count = reading.scores.shape
    everywhere = reading.utterances @ reading.candidates.flatten(0, 1).T
    place = target + count * torch.arange(rounds, device=target.device)
    in_batch = cross_entropy(everywhere, place)
    return cross_entropy(reading.scores, target) + _BATCH_LOSS_WEIGHT * in_batch


def _scaled_features(kit: Kit) -> Tensor:
    """[N, D] each feature with mean 0 and variance 1 over the training pictures.

    The workbench scales each picture instead, which loses much of what a few features say.
    So its features serve only where it has made wide ones narrower.
    """
    bench, given = kit.workbench, kit.gallery.features
    is_wide = 0 < kit.settings.projection < given.shape[1]
    features = bench.features if is_wide else bench.tensor(given)
    known = features[bench.tensor(np.unique(kit.data("train").images))]
    spread, mean = torch.std_mean(known, dim=0, correction=0)
    scaled = (features - mean) / spread.where(spread > 0, torch.inf)
    return scaled.clamp(-_LARGEST_FEATURE, _LARGEST_FEATURE)
