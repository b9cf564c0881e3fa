"""The large-vocabulary speaker, and its training on captions, against a listener, or both."""

import itertools
from functools import partial
from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_agents.base import Speaker
from refgame_agents.kit import Kit
from refgame_agents.pragmatic.crops import crops, turned
from refgame_agents.pragmatic.nets import SpeakerNet
from refgame_agents.pragmatic.pieces import Pieces
from refgame_agents.pragmatic.straight_through import GumbelNoise, RelaxedUtterances
from refgame_agents.settings import Training
from refgame_agents.training.fit import Examples, fit
from refgame_agents.training.stages import load_or_train, stage_key
from refgame_env.game.rounds import Rounds
from refgame_env.game.views import SpeakerView

if TYPE_CHECKING:
    from refgame_agents.pragmatic.settings import SpeakerSettings

_BATCH = 256


class Teacher(Protocol):
    key: str

    def teach(self, images: Tensor, draft: RelaxedUtterances) -> Tensor:
        """Log-probabilities [B, K] of gallery indices [B, K], differentiable in the draft."""

    def reset(self) -> None:
        """Forget the last speaker's utterances."""


class PragmaticSpeaker(Speaker):
    """Decodes greedily."""

    def __init__(self, kit: Kit, pieces: Pieces, net: SpeakerNet) -> None:
        super().__init__(kit)  # type: ignore[arg-type]  # it has no use for a speaker's larger kit
        self._pieces, self._net = pieces, net

    def speak(self, view: SpeakerView) -> list[str]:
        bench = self.kit.workbench
        pictures, images = (
            crops(view.gallery, bench.device),
            bench.tensor(_target_first(view.rounds)),
        )
        tokens = torch.cat([self._net.greedy(pictures[batch]) for batch in images.split(_BATCH)])
        return self._pieces.decode(tokens.cpu().numpy())


def trained_speaker(
    kit: Kit,
    pieces: Pieces,
    size: "SpeakerSettings",
    updates: int,
    captions: int,
    teacher: Teacher | None,
    name: str,
) -> PragmaticSpeaker:
    """Learns the first `captions` training games' captions, and plays all of them with `teacher`.

    Within a seed, every objective starts from the same weights and meets the same batches.
    """
    bench = kit.workbench

    def train(net: SpeakerNet) -> None:
        rounds, pictures = kit.data("train"), crops(kit.gallery, bench.device)
        images = bench.tensor(_target_first(rounds))
        tokens = bench.tensor(pieces.encode(kit.human_utterances(rounds)))
        games = (None if captions else size.games_without_captions) or size.games_per_update
        batches = {  # a row is one update
            "captioned": _passes(captions or 1, updates, size.captions_per_update),
            "played": _passes(len(rounds), updates, games),
            "length": torch.zeros(updates),
        }
        noise = GumbelNoise(len(pieces), bench.device)
        taken, warm_up = itertools.count(), int(size.warm_up * updates) if captions else 0
        if teacher:
            teacher.reset()  # or rounding could depend on which speakers the cache already held

        def loss(update: Examples) -> Tensor:
            total = torch.zeros((), device=bench.device)
            if captions:
                rows = update["captioned"][0]
                total += net.surprisal(turned(pictures[images[rows]]), tokens[rows])
            if teacher and next(taken) >= warm_up:
                shown = images[update["played"][0]]
                draft = net.draft(turned(pictures[shown]), noise, size.temperature)
                total -= size.pragmatic_weight * teacher.teach(shown, draft)[:, 0].mean()
            return total

        # One epoch, so that nothing is selected and every objective takes all of its updates.
        training = Training(
            learning_rate=size.learning_rate,
            batch_size=1,
            epochs=1,
            patience=1,
            schedule="one-cycle",
            weight_decay=0,
        )
        fit(kit, net, training, name, lambda _: batches, batches, loss, lambda u: u["length"])

    key = stage_key(kit, __name__, pieces.model, size, updates, captions, teacher and teacher.key)
    make = partial(SpeakerNet, len(pieces), pieces.end, size.hidden, size.max_tokens)
    net = load_or_train(kit, "speaker", key, make, train)
    return PragmaticSpeaker(kit, pieces, net)


def _target_first(rounds: Rounds) -> NDArray[np.int64]:
    """[B, K] the candidates, rotated."""
    count = rounds.images.shape[1]
    return np.take_along_axis(rounds.images, (rounds.target[:, None] + np.arange(count)) % count, 1)


def _passes(count: int, updates: int, batch: int) -> Tensor:
    """[updates, batch] numbers below `count`, each as often as any other, give or take one."""
    # NumPy's generator, so that torch's is left in one state whatever the count.
    random = np.random.default_rng(int(torch.randint(2**31, ())))
    numbers = np.resize(random.permutation(count), updates * batch)
    return torch.from_numpy(random.permutation(numbers).reshape(updates, batch))
