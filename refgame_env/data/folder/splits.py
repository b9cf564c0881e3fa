"""The splits that a folder leaves out, taken from its training rounds without leaks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.diagnostics import counted, quoted
from refgame_env.data.folder.rounds import (
    ABSENT,
    SPLITS,
    TEST,
    TEST_SEEN,
    TEST_UNSEEN,
    TRAIN,
    USUAL_CANDIDATES,
    VAL,
    FolderRounds,
    Indices,
    number_distinct,
)
from refgame_env.game.randomness import derive

_SHARE = 0.1


def choose_splits(rounds: FolderRounds, candidates: int | None) -> None:
    has = {VAL: (rounds.splits == VAL).any(), TEST: (rounds.splits >= TEST).any()}
    if TRAIN not in rounds.splits:
        rounds.diagnostics.notes.append(
            "No row is for training, so only agents that need none can play, as in "
            "--speakers human --listener clip."
        )
    elif wanted := [split for split in (TEST, VAL) if not has[split]]:
        _make(rounds, wanted, candidates or USUAL_CANDIDATES)
    tested = rounds.splits == TEST
    if tested.any():
        seen = int(_is_training_target(rounds, tested).sum())
        rounds.splits[tested] = name = TEST_SEEN if seen else TEST_UNSEEN
        rounds.diagnostics.notes.append(
            f"The test split is called {SPLITS[name]}, as {f'{seen:,}' if seen else 'none'} of its "
            f"{counted(int(tested.sum()), 'round')} have a target that is also one in train."
        )


def _make(rounds: FolderRounds, wanted: list[int], least: int) -> None:
    rows = rounds.splits == TRAIN
    domains, names = rounds.domains[rows], " and ".join(SPLITS[split] for split in sorted(wanted))

    def split_by(labels: Indices) -> Indices:
        return _hold_out(_linked(labels[rows]), domains, wanted, least)

    # The user's own held-out rounds show whether they test on new pictures or on new utterances.
    on_known_pictures = not rows.all() and _is_training_target(rounds, ~rows).mean() > 0.5
    if on_known_pictures:
        said = number_distinct(zip(rounds.targets.tolist(), rounds.utterances, strict=True))
        splits = split_by(np.c_[rounds.chains, len(rows) + said])
        unit = "utterances, in whole chains, since the given splits share pictures too"
    else:
        splits = split_by(rounds.originals())
        unit = "pictures, with all their captions"
        # Given distractors may tie nearly all pictures together.
        if _lacking(splits, domains, wanted) or (splits == TRAIN).mean() < 0.5:
            splits = split_by(rounds.targets[:, None])
    for domain in _lacking(splits, domains, wanted):
        name = quoted(rounds.domain_names[domain])
        rounds.diagnostics.problem(
            f"the domain {name} has too few different pictures to make {names}"
        )
    rounds.diagnostics.raise_problems()

    rounds.splits[rows] = splits
    rounds.diagnostics.notes.append(f"To make {names}, train gave up some of each domain's {unit}.")
    if not on_known_pictures:
        _withdraw(rounds, rounds.targets[rows][splits != TRAIN])


def _withdraw(rounds: FolderRounds, held_out: Indices) -> None:
    """A listener would learn never to choose a picture that it met only as a distractor."""
    shown = np.isin(rounds.originals(), held_out) & (rounds.splits == TRAIN)[:, None]
    if shown.any():
        rounds.images[shown] = ABSENT
        rounds.diagnostics.notes.append(
            f"In {counted(int(shown.any(axis=1).sum()), 'training round')}, distractors that were "
            "held out are replaced. To keep them, give train, val and test in a split column."
        )


def _is_training_target(rounds: FolderRounds, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.isin(rounds.targets[rows], rounds.targets[rounds.splits == TRAIN])


def _linked(labels: Indices) -> Indices:
    """[B, L] -> [B] groups, such that rows that share any label share a group."""
    if labels.shape[1] == 1:
        return labels[:, 0]
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    size, firsts = int(labels.max()) + 1, labels[:, 0].repeat(labels.shape[1])
    links = coo_array((np.ones(labels.size, bool), (firsts, labels.ravel())), (size, size))
    return connected_components(links, directed=False)[1][labels[:, 0]].astype(np.int64)


def _hold_out(groups: Indices, domains: Indices, wanted: Sequence[int], least: int) -> Indices:
    """[B] splits: a tenth of each domain's groups for each of `wanted`, and the rest for TRAIN.

    A split gets at least `least` of a domain's groups, or a quarter of them if that is fewer.
    """
    split = np.full(groups.max() + 1, ABSENT)
    members = [np.unique(groups[domains == domain]) for domain in np.unique(domains)]
    members = sorted((own[derive("split", own).argsort()] for own in members), key=len)

    def top_up(own: Indices, which: int, quota: int) -> None:
        lacking = quota - np.count_nonzero(split[own] == which)
        split[own[split[own] == ABSENT][: max(lacking, 0)]] = which

    # Domains may share groups, so all get one for each split before any gets more.
    for own in members:
        for which in (TRAIN, *wanted):
            top_up(own, which, 1)
    for own in members:
        for which in wanted:
            top_up(own, which, max(round(_SHARE * len(own)), min(least, len(own) // 4)))
    return np.where(split == ABSENT, TRAIN, split)[groups]


def _lacking(splits: Indices, domains: Indices, wanted: Sequence[int]) -> list[int]:
    """The domains that have no rounds in TRAIN, or none in one of `wanted`."""
    every = np.unique(domains)
    present = [np.isin(every, domains[splits == which]) for which in (TRAIN, *wanted)]
    return every[~np.all(present, axis=0)].tolist()
