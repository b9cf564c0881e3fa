"""Distractors for the rounds that lack them: pictures like the target, from its own split.

A target's own nearest neighbours would give it away, as the picture most like the others. So
pictures are put in groups, and a round is drawn from a group, any of whose members could be meant.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.diagnostics import counted
from refgame_env.data.folder.rounds import ABSENT, SPLITS, USUAL_CANDIDATES, FolderRounds, Indices
from refgame_env.game.randomness import derive, uniform

_GROUP_PER_CANDIDATE, _GROUPINGS = 1.5, 8
_BLOCK = 4096  # groups are made within random blocks of this many, so that cost is linear


def choose_distractors(rounds: FolderRounds, candidates: int | None) -> None:
    lacking = (rounds.images == ABSENT).any(axis=1) | (rounds.images.shape[1] == 1)
    if not lacking.any():
        return
    splits = np.unique(rounds.splits[lacking]).tolist()
    pools = {split: np.unique(rounds.targets[rounds.splits == split]) for split in splits}
    poorest, fewest = min(((s, len(pool)) for s, pool in pools.items()), key=lambda pair: pair[1])
    count = candidates or max(2, min(USUAL_CANDIDATES, fewest))
    if fewest < count:
        raise rounds.diagnostics.fatal(
            f"{SPLITS[poorest]} has {counted(fewest, 'different picture')}, too few to draw rounds "
            f"of {count} candidates from; add pictures, or give the splits and the distractors"
        )

    drawn, mixed = np.zeros((len(lacking), count - 1), np.int64), 0
    for split, pool in pools.items():
        in_split = rounds.splits == split
        for domain in np.unique(rounds.domains[in_split & lacking]):
            inside = in_split & (rounds.domains == domain)
            own, rows = np.unique(rounds.targets[inside]), np.flatnonzero(inside & lacking)
            mixed += len(rows) * (len(own) < count)
            among = own if len(own) >= count else pool
            drawn[rows] = _draw(rounds, among, rounds.targets[rows], rows, count - 1)
    _fill(rounds, lacking, drawn)

    note = (
        f"Distractors were drawn for {counted(int(lacking.sum()), 'round')} of {count} candidates, "
        "from groups of similar pictures in the target's split and domain."
    )
    if mixed:
        note += f" For {mixed:,} of them the domain had too few, so other domains were used too."
    if not candidates and count < USUAL_CANDIDATES:
        note += f" There are no more candidates because {SPLITS[poorest]} has {fewest} pictures."
    rounds.diagnostics.notes.append(note)


def _fill(rounds: FolderRounds, lacking: NDArray[np.bool_], drawn: Indices) -> None:
    if rounds.images.shape[1] == 1:
        rounds.images = np.c_[rounds.images, drawn]
        return
    rows = np.flatnonzero(lacking)
    images, shown = rounds.images[rows].tolist(), rounds.originals()[rows].tolist()
    for row, kept, taken, fresh in zip(rows, images, shown, drawn[rows].tolist(), strict=True):
        spare = (image for image in fresh if image not in taken)
        rounds.images[row] = [next(spare) if image == ABSENT else image for image in kept]


def _draw(
    rounds: FolderRounds, pool: Indices, targets: Indices, keys: Indices, count: int
) -> Indices:
    """[B, count] for each target, others from its group in one of several groupings of `pool`."""
    size = math.ceil(_GROUP_PER_CANDIDATE * (count + 1))
    blocks = np.array_split(derive("pool", pool).argsort(), math.ceil(len(pool) / _BLOCK))
    mates = np.full((_GROUPINGS, len(pool), 2 * size), ABSENT)  # each picture's group
    for block in blocks:
        # So few pictures make one group, whatever they look like.
        few = len(block) < 2 * size
        points = (
            np.zeros((len(block), 1), "f4") if few else rounds.points("distractors")[pool[block]]
        )
        similarities = points @ points.T
        for grouping in range(_GROUPINGS):
            for group in _groups(similarities, size, grouping):
                mates[grouping, block[group], : len(group)] = pool[block[group]]

    drawn = np.empty((len(targets), count), np.int64)
    for start in range(0, len(targets), _BLOCK):
        rows = slice(start, start + _BLOCK)
        grouping_of = derive("grouping", keys[rows]) % _GROUPINGS
        options = mates[grouping_of, np.searchsorted(pool, targets[rows])]
        luck = uniform("distractors", keys[rows, None], np.arange(2 * size))
        luck[(options == ABSENT) | (options == targets[rows, None])] = np.inf
        drawn[rows] = np.take_along_axis(options, luck.argsort(axis=1)[:, :count], axis=1)
    return drawn


def _groups(similarities: NDArray[np.float32], size: int, seed: int) -> Iterator[Indices]:
    """A random picture and those most like it, again and again. The last group takes the rest."""
    left = derive("groups", seed, np.arange(len(similarities))).argsort()
    while len(left) >= 2 * size:
        nearest = (-similarities[left[0], left]).argpartition(size)[:size]
        yield np.sort(left[nearest])
        left = np.delete(left, nearest)
    yield left
