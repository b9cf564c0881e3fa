"""A table from each picture to the words that trigger it."""

import math
from collections import defaultdict

import numpy as np

from refgame_agents.base import Speaker
from refgame_agents.kit import SpeakerKit
from refgame_env.game.randomness import derive_seed
from refgame_env.game.views import SpeakerView

_PHASES = 24
_EXPLORING_PHASES = 8


class LookupSpeaker(Speaker):
    """Control: says the training utterance that worked best for this target, whatever it means.

    By default it asks once about each training round. At first it tries people's utterances, half
    of them said about other rounds, and credits each to the picture chosen. Then it retries the
    best.
    """

    def __init__(self, kit: SpeakerKit) -> None:
        super().__init__(kit)
        rounds, random = kit.data("train"), np.random.default_rng(derive_seed(kit.seed, "lookup"))
        human = np.array(kit.human_utterances(rounds), object)
        self.tallies: dict[int, dict[str, list[int]]] = defaultdict(dict)
        """By picture and utterance: how often it was chosen, and how often it was shown."""
        order = np.resize(random.permutation(len(rounds)), kit.settings.choices or len(rounds))
        for phase, rows in enumerate(np.array_split(order, _PHASES)):
            batch = rounds[rows]
            if phase < _EXPLORING_PHASES:
                texts = (random.choice(human, len(rows)) if phase % 2 else human[rows]).tolist()
            else:
                texts = [self._best(image, optimism=0.25) for image in batch.target_image.tolist()]
            choices = kit.ask(batch, texts).tolist()
            for images, text, choice in zip(batch.images.tolist(), texts, choices, strict=True):
                if choice >= 0:  # a listener can fail
                    self.tallies[images[choice]].setdefault(text, [0, 0])[0] += 1
                for image in images:
                    if text in self.tallies[image]:
                        self.tallies[image][text][1] += 1

    def speak(self, view: SpeakerView) -> list[str]:
        return [self._best(image, optimism=0) for image in view.rounds.target_image.tolist()]

    def _best(self, image: int, optimism: float) -> str:
        def promise(text: str) -> float:
            chosen, shown = self.tallies[image][text]
            return (chosen + 1) / (shown + 2) + optimism / math.sqrt(shown)

        return max(self.tallies[image], key=promise, default="")
