"""Which rounds are played when: games made of any rounds, and endless streams for environments."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.dataset import Dataset
from refgame_env.game.randomness import derive, derive_seed
from refgame_env.game.rounds import Rounds, deal
from refgame_env.support.errors import RefgameError, require_integer

MOST_ROUNDS = 10_000_000
"""How many rounds of games can be made at once."""

# Rounds dealt at once. One costs as much as dozens, but a stream may be dropped after its first.
_FIRST_BLOCK, _LARGEST_BLOCK = 32, 2048


def repeat(rounds: Rounds, repetitions: int, limit: int | None = None) -> Rounds:
    """Turn stored rounds into games, one for each set of candidates that they have.

    In each repetition of a game, every candidate is the target once, in a shuffled order. A
    round's `ids` is one of `rounds` that has the same target, another in each repetition if there
    are several, so that it has a person's words. If there is none, it is the round that the
    candidates came from. The games have negative numbers, unlike those that people played.

    With a `limit`, only the games that `limit_games` would keep are made.
    """
    repeater = _Repeater(rounds, repetitions)
    which = np.arange(len(repeater))
    if limit is not None:
        once = _Repeater(rounds, 1).games(which)
        kept = limit_games(once, limit // repetitions)
        assert once.game is not None and kept.game is not None
        which = which[np.isin(once.game[:: rounds.images.shape[1]], kept.game)]
    return repeater.games(which)


def said_by_people(dataset: Dataset, rounds: Rounds) -> list[str]:
    """The dataset's utterance for each round, or "" where `repeat` found none for its target."""
    texts = dataset.utterances[rounds.ids]
    if rounds.repetition is not None:
        texts[dataset.rounds[rounds.ids].target_image != rounds.target_image] = ""
    return texts.tolist()


def swap_partner(games: Rounds, after: int) -> Rounds:
    """The same games, in which the players meet as new partners after that many repetitions."""
    if games.repetition is None:
        raise RefgameError("a partner can be swapped only in games; give them repetitions")
    is_later = games.repetition > require_integer("after", after, least=1)
    return replace(games, partner=is_later + (0 if games.partner is None else 2 * games.partner))


def games_of(rounds: Rounds, by_partner: bool = False) -> list[NDArray[np.int64]]:
    """The rows of each game, or of each pair of partners in a game, in the order of the first."""
    if rounds.game is None:
        raise RefgameError("these rounds belong to no games")
    labels = rounds.game[:, None]
    if by_partner and rounds.partner is not None:
        labels = np.stack([rounds.game, rounds.partner], axis=1)
    _, first, group = np.unique(labels, axis=0, return_index=True, return_inverse=True)
    starts = first[group.ravel()]
    rows = starts.argsort(stable=True)
    return np.split(rows, np.flatnonzero(np.diff(starts[rows])) + 1) if len(rows) else []


def limit_games(games: Rounds, limit: int) -> Rounds:
    """As many whole games as fit in `limit` rounds, and at least one, evenly over the domains.

    They are the same whatever the seed, and a larger limit keeps them all.
    """
    rows = games_of(games)
    firsts = games[[own[0] for own in rows]]
    assert firsts.game is not None
    turn = np.empty(len(rows), np.int64)
    for domain in np.unique(firsts.domain):
        inside = firsts.domain == domain
        turn[inside] = derive("limit", firsts.game[inside]).argsort().argsort()
    order = turn.argsort(stable=True)
    count = np.count_nonzero(np.cumsum([len(rows[game]) for game in order]) <= limit)
    return games[np.concatenate([rows[game] for game in np.sort(order[: max(count, 1)])])]


class RoundStream:
    """Pass after pass over stored rounds. Pass n is `deal(rounds, seed, n)`, in a shuffled order.

    Args:
        rounds: As stored. Any games that they belong to are disregarded.
        seed: Decides the order and the deal.
    """

    def __init__(self, rounds: Rounds, seed: int) -> None:
        self._rounds, self._seed = rounds.without_games(), seed
        self._passes = _Passes(len(rounds), seed)
        self._block, self._start, self._end = self._rounds[:0], 0, 0

    def take(self, count: int) -> Rounds:
        """The next dealt rounds."""
        if self._start + count > self._end:
            self._passes.position -= self._end - self._start
            size = min(max(4 * self._end, _FIRST_BLOCK), _LARGEST_BLOCK)
            rows, visits = self._passes.take(count * max(1, size // count))
            self._block = deal(self._rounds[rows], self._seed, visits)
            self._start, self._end = 0, len(rows)
        self._start += count
        return self._block[self._start - count : self._start]

    def finish_pass(self) -> None:
        """Skip what is left of a pass that has begun."""
        taken = self._passes.position - (self._end - self._start)
        self._passes.position = taken + -taken % len(self._rounds)
        self._start = self._end


class GameStream:
    """Pass after pass over games, in a shuffled order.

    Args:
        rounds: As stored.
        seed: Decides the order and the deal.
        repetitions: Makes games of the rounds, as `repeat` does. Without it they are the rounds'
            own games, in which each pair of partners counts as a game.
    """

    def __init__(self, rounds: Rounds, seed: int, repetitions: int | None = None) -> None:
        self._rounds = rounds
        self._repeater = None if repetitions is None else _Repeater(rounds, repetitions)
        self._rows = [] if self._repeater else games_of(rounds, by_partner=True)
        self.restart(seed)

    def restart(self, seed: int) -> None:
        self._seed = seed
        self._passes = _Passes(len(self._repeater or self._rows), seed)
        self.is_cut = np.zeros(0, bool)
        """[count] which of the games last taken go on beyond the rounds that were given."""

    def take(self, count: int) -> list[Rounds]:
        """The next games: their first dealt rounds, their second, ..., until the shortest ends.

        Their `game` is their place in the batch, since one game can be in it twice.
        """
        games, visits = self._passes.take(count)
        if self._repeater:
            rounds, self.is_cut = self._repeater.games(games, visits), np.zeros(count, bool)
        else:
            lengths = np.array([len(self._rows[game]) for game in games])
            rounds = self._rounds[np.concatenate([self._rows[g][: lengths.min()] for g in games])]
            self.is_cut = lengths > lengths.min()
        length = len(rounds) // count
        rounds = deal(rounds, self._seed, visits.repeat(length))
        rounds = replace(rounds, game=np.arange(count).repeat(length), partner=None)
        return [rounds[step::length] for step in range(length)]


class _Passes:
    """The numbers below `size`, again and again, in another order each time."""

    def __init__(self, size: int, seed: int) -> None:
        self.position = 0
        self._size, self._seed = size, seed
        self._visit, self._order = -1, np.zeros(0, np.int64)

    def take(self, count: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """[count] the next numbers, and the pass that each is in."""
        visits, places = np.divmod(np.arange(self.position, self.position + count), self._size)
        self.position += count
        numbers = np.empty(count, np.int64)
        for visit in range(visits[0], visits[-1] + 1):
            if visit != self._visit:
                random = np.random.default_rng(derive_seed(self._seed, "order", visit))
                self._visit, self._order = visit, random.permutation(self._size)
            inside = slice(*visits.searchsorted([visit, visit + 1]))
            numbers[inside] = self._order[places[inside]]
        return numbers, visits


class _Repeater:
    """Makes the games of `repeat`, a few at a time."""

    def __init__(self, rounds: Rounds, repetitions: int) -> None:
        self._repetitions = require_integer("repetitions", repetitions, least=1)
        self._rounds = rounds = rounds.without_games()
        _, firsts = np.unique(np.sort(rounds.images), axis=0, return_index=True)
        self._sources = np.sort(firsts)
        self._by_target = rounds.target_image.argsort(stable=True)
        self._targets = rounds.target_image[self._by_target]

    def __len__(self) -> int:
        return len(self._sources)

    def games(self, which: NDArray[np.int64], visits: NDArray[np.int64] | int = 0) -> Rounds:
        sources, count = self._sources[which], self._rounds.images.shape[1]
        if (total := len(sources) * count * self._repetitions) > MOST_ROUNDS:
            raise RefgameError(
                f"{len(sources):,} games of {self._repetitions:,} repetitions are {total:,} "
                f"rounds, and the most is {MOST_ROUNDS:,}; play fewer games or repetitions"
            )
        repetitions = np.arange(1, self._repetitions + 1)
        game_keys = derive("game", self._rounds.ids[sources], visits)
        order_keys = derive(game_keys[:, None, None], repetitions[:, None], np.arange(count))

        length = self._repetitions * count
        source, target = sources.repeat(length), order_keys.argsort(axis=2).ravel()
        repetition = np.tile(repetitions.repeat(count), len(sources))
        images = self._rounds.images[source]
        pictures = images[np.arange(len(images)), target]

        first, stop = (self._targets.searchsorted(pictures, side) for side in ("left", "right"))
        pick = first + (game_keys.repeat(length) + repetition) % np.maximum(stop - first, 1)
        rows = np.where(stop > first, self._by_target.take(pick, mode="clip"), source)
        return Rounds(
            ids=self._rounds.ids[rows],
            images=images,
            target=target,
            domain=self._rounds.domain[rows],
            mention=repetition.copy(),
            previous=np.full(len(rows), "", object),
            keys=derive(game_keys.repeat(length), repetition, target),
            game=-1 - self._rounds.ids[source],
            repetition=repetition,
        )
