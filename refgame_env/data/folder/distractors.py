"""Distractors for the rounds that lack them: pictures like the target, from its own split."""

import math

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.folder.complaints import counted
from refgame_env.data.folder.draft import ABSENT, SPLITS, USUAL_CANDIDATES, Draft, Indices
from refgame_env.randomness import derive

_NEIGHBOURS_PER_DISTRACTOR = 3
_BLOCK = 4096  # neighbours are sought within random blocks of this many, so that cost is linear


def choose_distractors(draft: Draft, candidates: int | None) -> None:
    lacking = (draft.images == ABSENT).any(axis=1) | (draft.images.shape[1] == 1)
    if not lacking.any():
        return
    splits = np.unique(draft.splits[lacking]).tolist()
    pools = {split: np.unique(draft.targets[draft.splits == split]) for split in splits}
    poorest, fewest = min(((s, len(pool)) for s, pool in pools.items()), key=lambda pair: pair[1])
    count = candidates or max(2, min(USUAL_CANDIDATES, fewest))
    if fewest < count:
        raise draft.complaints.fatal(
            f"{SPLITS[poorest]} has {counted(fewest, 'different picture')}, too few to draw rounds "
            f"of {count} candidates from; add pictures, or give the splits and the distractors"
        )

    drawn, mixed = np.zeros((len(lacking), count - 1), np.int64), 0
    for split, pool in pools.items():
        in_split = draft.splits == split
        for domain in np.unique(draft.domains[in_split & lacking]):
            inside = in_split & (draft.domains == domain)
            own, rows = np.unique(draft.targets[inside]), np.flatnonzero(inside & lacking)
            mixed += len(rows) * (len(own) < count)
            among = own if len(own) >= count else pool
            drawn[rows] = _draw(draft.points, among, draft.targets[rows], rows, count - 1)
    _fill(draft, lacking, drawn)

    nearest = _NEIGHBOURS_PER_DISTRACTOR * (count - 1)
    note = (
        f"Distractors were drawn for {counted(int(lacking.sum()), 'round')} of {count} candidates, "
        f"from the {nearest} pictures most like the target in its split and domain."
    )
    if mixed:
        note += f" For {mixed:,} of them the domain had too few, so other domains were used too."
    if not candidates and count < USUAL_CANDIDATES:
        note += f" There are no more candidates because {SPLITS[poorest]} has {fewest} pictures."
    draft.notes.append(note)


def _fill(draft: Draft, lacking: NDArray[np.bool_], drawn: Indices) -> None:
    if draft.images.shape[1] == 1:
        draft.images = np.c_[draft.images, drawn]
        return
    rows = np.flatnonzero(lacking)
    images, shown = draft.images[rows].tolist(), draft.originals()[rows].tolist()
    for row, kept, taken, fresh in zip(rows, images, shown, drawn[rows].tolist(), strict=True):
        spare = (image for image in fresh if image not in taken)
        draft.images[row] = [next(spare) if image == ABSENT else image for image in kept]


def _draw(
    points: NDArray[np.float32], pool: Indices, targets: Indices, keys: Indices, count: int
) -> Indices:
    """[B, count] for each target, a draw from its nearest others in `pool`, which holds it."""
    order = derive("pool", pool).argsort()
    blocks = np.array_split(pool[order], math.ceil(len(pool) / _BLOCK))
    width = min(_NEIGHBOURS_PER_DISTRACTOR * count, len(blocks[-1]) - 1)
    neighbours = np.concatenate([_nearest(points, block, width) for block in blocks])
    places = order.argsort()[np.searchsorted(pool, targets)]
    drawn = np.empty((len(targets), count), np.int64)
    for start in range(0, len(targets), _BLOCK):
        rows = slice(start, start + _BLOCK)
        picks = derive("distractors", keys[rows, None], np.arange(width)).argsort(axis=1)
        drawn[rows] = neighbours[places[rows, None], picks[:, :count]]
    return drawn


def _nearest(points: NDArray[np.float32], block: Indices, width: int) -> Indices:
    distances = points[block] @ -points[block].T
    np.fill_diagonal(distances, np.inf)
    return np.sort(block[distances.argpartition(width - 1, axis=1)[:, :width]], axis=1)
