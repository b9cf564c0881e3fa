"""A listener of another architecture than the paper's, which overhears."""

from functools import partial

import torch
from torch import Tensor, nn

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.models.layers import trim
from refgame_agents.settings import Training
from refgame_agents.training.fit import Examples, fit_chooser
from refgame_agents.training.human_examples import human_examples
from refgame_env.game.views import ListenerView
from refgame_env.game.vocabulary import PAD
from refgame_env.support.cache import cached

_WIDTH = 128
_TRAINING = Training(
    learning_rate=8e-3, batch_size=128, epochs=8, patience=8, schedule="one-cycle", weight_decay=0.1
)


class RecurrentListenerNet(nn.Module):
    """A GRU reads the words in order. There is no attention, and no view of the context."""

    def __init__(self, words: int, features: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, _WIDTH, padding_idx=PAD)
        nn.init.normal_(self.embed.weight, std=0.1)
        self.dropout = nn.Dropout(0.2)
        self.read = nn.GRU(_WIDTH, _WIDTH, batch_first=True)
        self.see = nn.Linear(features, _WIDTH)

    def forward(self, features: Tensor, tokens: Tensor) -> Tensor:
        """features [B, K, D] and tokens [B, T] -> scores [B, K]"""
        tokens = trim(tokens)
        states, _ = self.read(self.dropout(self.embed(tokens)))
        last = ((tokens != PAD).sum(dim=1) - 1).clamp(min=0)
        meaning = self.dropout(states[torch.arange(len(tokens)), last])
        return (self.see(features) * meaning[:, None]).sum(dim=2)


class Bystander(Listener):
    """Trained on people's utterances of all domains."""

    has_domain = False

    def __init__(self, kit: Kit) -> None:
        super().__init__(kit)
        bench, domain = kit.workbench, kit.audience
        words, _, features = bench.shape

        def train(net: RecurrentListenerNet) -> None:
            def scores(batch: Examples) -> Tensor:
                return net(bench.features[batch["images"]], batch["tokens"])

            examples, validation = (
                human_examples(bench, split, domain) for split in ("train", "val")
            )
            fit_chooser(bench, net, _TRAINING, "the bystander", examples, validation(0), scores)

        self.key = bench.key(__name__, domain)
        store, make = (
            partial(cached, "bystander", self.key),
            partial(RecurrentListenerNet, words, features),
        )
        self.net = bench.trained(f"bystander/{domain}", store, make, train)

    def listen(self, view: ListenerView) -> Tensor:
        bench = self.kit.workbench
        return self.net(bench.pictures(view.images), bench.tokens(view.texts))
