"""A listener of another architecture than the paper's, which overhears."""

from functools import partial

import torch
from torch import Tensor, nn

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.models.layers import trim
from refgame_agents.settings import Training
from refgame_agents.training.fit import Examples, fit_chooser, human_examples
from refgame_agents.training.stages import Curve, load_or_train, stage_key
from refgame_env.game.views import ListenerView
from refgame_env.game.vocabulary import PAD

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

        def train(net: RecurrentListenerNet) -> Curve:
            def scores(batch: Examples) -> Tensor:
                return net(bench.features[batch["images"]], batch["tokens"])

            examples, validation = (
                human_examples(kit, split, domain) for split in ("train", "val")
            )
            return fit_chooser(
                kit, net, _TRAINING, "the bystander", examples, validation(0), scores
            )

        self.key = stage_key(kit, __name__, domain)
        make = partial(RecurrentListenerNet, words, features)
        self.net = load_or_train(kit, f"bystander/{domain}", self.key, make, train)

    def listen(self, view: ListenerView) -> Tensor:
        bench = self.kit.workbench
        return self.net(bench.pictures(view.images), bench.tokens(view.texts))
