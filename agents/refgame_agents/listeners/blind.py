"""The listener that does not listen."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_env.game.views import ListenerView


class BlindListener(Listener):
    """Control: picks the candidate that was most often the target in training.

    Args:
        kit: Gives the training rounds.
    """

    has_domain = False

    def __init__(self, kit: Kit) -> None:
        super().__init__(kit)
        rounds = kit.data("train")
        sets = map(frozenset, rounds.images.tolist())
        self.count_in_set = Counter(zip(sets, rounds.target_image.tolist(), strict=True))
        # Below 1, so it decides only ties and sets of candidates that training lacks.
        counts = np.bincount(rounds.target_image, minlength=len(kit.gallery))
        self.overall_share = counts / (len(rounds) + 1)

    def listen(self, view: ListenerView) -> NDArray[np.float64]:
        in_set = [
            [self.count_in_set[frozenset(images), image] for image in images]
            for images in view.images.tolist()
        ]
        return np.array(in_set) + self.overall_share[view.images]
