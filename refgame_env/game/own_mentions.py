"""The repeated game's memory: what the speaker at each table has said in this episode."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from refgame_env.game.rounds import Rounds


class OwnMentions:
    def __init__(self) -> None:
        self._said: dict[tuple[int, int], list[str]] = {}  # by table and target picture

    def remember(self, rounds: Rounds, texts: Sequence[str]) -> None:
        for target, text in zip(enumerate(rounds.target_image.tolist()), texts, strict=True):
            self._said.setdefault(target, []).append(text)

    def recall(self, rounds: Rounds) -> Rounds:
        """The rounds, with these mentions in place of the dataset's."""
        said = [self._said.get(target, []) for target in enumerate(rounds.target_image.tolist())]
        return replace(
            rounds,
            previous=np.array([texts[-1] if texts else "" for texts in said], object),
            mention=np.array([len(texts) + 1 for texts in said]),
        )
