"""A table from each picture to the words that trigger it."""

import math
from collections import defaultdict
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from refgame_agents.base import Speaker
from refgame_agents.kit import SpeakerKit
from refgame_env.game.randomness import derive_seed
from refgame_env.game.utterances import NO_CHOICE
from refgame_env.game.views import SpeakerView

_PHASES = 24
_EXPLORING_PHASES = 8

Tally = dict[str, list[int]]
"""For one picture, by utterance: how often it was chosen, and how often it was shown."""


class LookupSpeaker(Speaker):
    """Control: says the training utterance that worked best for this target, whatever it means.

    By default it asks once about each training round. At first it tries people's utterances, half
    of them said about other rounds, and credits each to the picture chosen. Then it retries the
    best.
    """

    def __init__(self, kit: SpeakerKit) -> None:
        super().__init__(kit)
        self._texts = [*kit.human_utterances(kit.data("train")), ""]
        make = partial(_Table, len(kit.gallery))
        self._best = kit.trained("lookup", __name__, (), make, self._practise).best.tolist()

    def speak(self, view: SpeakerView) -> list[str]:
        return [self._texts[self._best[image]] for image in view.rounds.target_image.tolist()]

    def _practise(self, table: "_Table") -> None:
        kit, human = self.kit, np.array(self._texts[:-1], object)
        rounds, random = kit.data("train"), np.random.default_rng(derive_seed(kit.seed, "lookup"))
        tallies: dict[int, Tally] = defaultdict(dict)
        order = np.resize(random.permutation(len(rounds)), kit.settings.choices or len(rounds))
        for phase, rows in enumerate(np.array_split(order, _PHASES)):
            batch = rounds[rows]
            if phase < _EXPLORING_PHASES:
                texts = (random.choice(human, len(rows)) if phase % 2 else human[rows]).tolist()
            else:
                texts = [_best(tallies[image], 0.25) for image in batch.target_image.tolist()]
            choices = kit.ask(batch, texts).tolist()
            for images, text, choice in zip(batch.images.tolist(), texts, choices, strict=True):
                if choice != NO_CHOICE:
                    tallies[images[choice]].setdefault(text, [0, 0])[0] += 1
                for image in images:
                    if text in tallies[image]:
                        tallies[image][text][1] += 1
        row_of = {text: row for row, text in enumerate(self._texts)}
        for image, tally in tallies.items():
            table.best[image] = row_of[_best(tally, optimism=0)]


class _Table(nn.Module):
    """For each picture, the training round whose utterance worked best, or -1 for silence."""

    best: Tensor

    def __init__(self, pictures: int) -> None:
        super().__init__()
        self.register_buffer("best", torch.full((pictures,), -1))


def _best(tally: Tally, optimism: float) -> str:
    def promise(text: str) -> float:
        chosen, shown = tally[text]
        return (chosen + 1) / (shown + 2) + optimism / math.sqrt(shown)

    return max(tally, key=promise, default="")
