"""An endless stream of dealt rounds: pass after pass over a split."""

import numpy as np

from refgame_env import rules
from refgame_env.game.randomness import derive_seed
from refgame_env.game.rounds import Rounds


class Dealer:
    """Pass n is `rules.deal(rounds, seed, visit=n)`, in an order that the seed and n decide."""

    def __init__(self, rounds: Rounds, seed: int, first_visit: int = 0) -> None:
        self.seed = seed
        self._rounds = rounds
        self._next_visit = first_visit
        self._rows = self._visits = np.zeros(0, np.int64)  # what is left of the passes begun

    def deal(self, count: int) -> Rounds:
        while len(self._rows) < count:
            self._begin_pass()
        rows, self._rows = self._rows[:count], self._rows[count:]
        visits, self._visits = self._visits[:count], self._visits[count:]
        return rules.deal(self._rounds[rows], self.seed, visits)

    def _begin_pass(self) -> None:
        random = np.random.default_rng(derive_seed(self.seed, "order", self._next_visit))
        order = random.permutation(len(self._rounds))
        self._rows = np.concatenate([self._rows, order])
        self._visits = np.concatenate([self._visits, np.full_like(order, self._next_visit)])
        self._next_visit += 1
