"""The domain-specific listener, trained from pixels: one network, or an ensemble of them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.pragmatic.crops import crops, turned
from refgame_agents.pragmatic.nets import ListenerNet
from refgame_agents.pragmatic.pieces import Pieces
from refgame_agents.pragmatic.straight_through import RelaxedUtterances
from refgame_agents.training.fit import Examples, fit_chooser
from refgame_agents.training.stages import Curve, load_or_train, stage_key
from refgame_env.game.views import ListenerView
from refgame_env.support.fingerprints import digest

if TYPE_CHECKING:
    from refgame_agents.pragmatic.settings import ListenerSettings


class Member(NamedTuple):
    key: str | None
    net: ListenerNet


class DomainSpecificListener(Listener):
    """Its scores are the logarithms of its members' mean probabilities."""

    has_domain = False

    def __init__(self, kit: Kit, pieces: Pieces, members: Sequence[Member]) -> None:
        super().__init__(kit)
        self.key = digest([member.key for member in members])
        self._pieces, self._nets = pieces, [member.net for member in members]
        pictures = crops(kit.gallery, kit.workbench.device).split(512)
        self._seen = [torch.cat([net.eyes(batch) for batch in pictures]) for net in self._nets]

    def listen(self, view: ListenerView) -> Tensor:
        tensor = self.kit.workbench.tensor
        tokens = tensor(self._pieces.encode(view.texts))
        return self._poll(tensor(view.images), tokens, lambda table: table[tokens])

    def teach(self, images: Tensor, draft: RelaxedUtterances) -> Tensor:
        return self._poll(images, draft.tokens, draft.embed)

    def _poll(self, images: Tensor, tokens: Tensor, embed: Callable[[Tensor], Tensor]) -> Tensor:
        opinions = [
            net(seen[images], tokens, embed(net.embedding.weight)).log_softmax(dim=1)
            for net, seen in zip(self._nets, self._seen, strict=True)
        ]
        return torch.stack(opinions).logsumexp(dim=0) - math.log(len(opinions))


def trained_member(kit: Kit, pieces: Pieces, size: "ListenerSettings", name: str) -> Member:
    """A network trained on the captions of the kit's dataset. `name` seeds it."""
    bench = kit.workbench

    def examples(split: str) -> Examples:
        rounds = kit.data(split)
        tokens = pieces.encode(bench.dataset.utterances[rounds.ids].tolist())
        columns = {"images": rounds.images, "label": rounds.target, "tokens": tokens}
        # One length for all: batches sorted by length would each hold one kind of description.
        columns["length"] = 0 * rounds.target
        return {name: bench.tensor(column) for name, column in columns.items()}

    def train(net: ListenerNet) -> Curve:
        pictures, training = crops(bench.dataset.gallery, bench.device), examples("train")

        def scores(batch: Examples) -> Tensor:
            shown = pictures[batch["images"]]
            return net(net.eyes(turned(shown) if net.training else shown), batch["tokens"])

        return fit_chooser(kit, net, size, name, lambda _: training, examples("val"), scores)

    key = stage_key(kit, __name__, pieces.model, size, name)
    make = partial(ListenerNet, len(pieces), pieces.end, size.hidden)
    return Member(key, load_or_train(kit, name, key, make, train))
