"""Listeners for new pictures and new words, on a CLIP-family model's features."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from refgame_agents.base import Listener, require_pictures
from refgame_agents.kit import Kit
from refgame_agents.loading.catalog import DEFAULT_CLIP
from refgame_agents.loading.saved import require_as_trained
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_agents.pretrained.hub import ModelName
from refgame_agents.settings import Size
from refgame_agents.training.pretrained_listener import OwnWords, features_of, trained_word_sum
from refgame_env.data.gallery import Gallery
from refgame_env.game.views import ListenerView
from refgame_env.game.vocabulary import SPECIALS, Vocabulary

_DEFAULT_MODEL = ModelName(DEFAULT_CLIP)


class PretrainedListener(Listener):
    """Starts from pretrained picture and word vectors, and trains on one domain's utterances.

    Args:
        kit: Gives the domain and its rounds.
        model: The CLIP-family model that it starts from.
        new_words: If false, it ignores the words that it did not train on.
        epochs: How many passes it makes over the domain's rounds.
    """

    depends_on_seed = True

    def __init__(
        self, kit: Kit, model: ModelName = _DEFAULT_MODEL, new_words: bool = True, epochs: Size = 3
    ) -> None:
        super().__init__(kit)
        require_as_trained(kit, "model", "epochs")
        bench = kit.workbench
        encoder = DualEncoder(str(model), bench.device, bench.trains_in_bfloat16)
        self.features = features_of(bench.dataset, encoder)
        self.own, self.new_words = OwnWords(bench, kit.audience), new_words
        self.net = trained_word_sum(kit, self.features, self.own, epochs)

    @staticmethod
    def check_pairing(options: Mapping[str, Any], gallery: Gallery, has_domain: bool) -> None:
        require_pictures("a pretrained listener", gallery)

    def listen(self, view: ListenerView) -> Tensor:
        bench = self.kit.workbench
        words = Vocabulary.from_corpus(view.texts).words[len(SPECIALS) :]
        heard = Vocabulary(word for word in words if self.new_words or word in self.own)
        vectors = self.net.shifts.new_tensor(self.features.reader.vectors(heard.words))
        tokens = bench.tensor(heard.encode(view.texts))
        pictures = self.features.pictures[bench.tensor(view.images)].to(bench.dtype)
        return self.net(vectors, tokens, self.own.ids(heard)[tokens], pictures)


class GeneralPretrainedListener(PretrainedListener):
    """`PretrainedListener`, with the same parameters, trained on every domain."""

    has_domain = False
