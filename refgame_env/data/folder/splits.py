"""The splits that a folder leaves out, taken from its training rounds without leaks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.folder.complaints import counted, quoted
from refgame_env.data.folder.draft import (
    ABSENT,
    SPLITS,
    TEST,
    TEST_SEEN,
    TEST_UNSEEN,
    TRAIN,
    USUAL_CANDIDATES,
    VAL,
    Draft,
    Indices,
    number_distinct,
)
from refgame_env.game.randomness import derive

_SHARE = 0.1


def choose_splits(draft: Draft, candidates: int | None) -> None:
    has = {VAL: (draft.splits == VAL).any(), TEST: (draft.splits >= TEST).any()}
    if wanted := [split for split in (TEST, VAL) if not has[split]]:
        _make(draft, wanted, candidates or USUAL_CANDIDATES)
    tested = draft.splits == TEST
    if tested.any():
        seen = int(_is_training_target(draft, tested).sum())
        draft.splits[tested] = name = TEST_SEEN if seen else TEST_UNSEEN
        draft.notes.append(
            f"The test split is called {SPLITS[name]}, as {f'{seen:,}' if seen else 'none'} of its "
            f"{counted(int(tested.sum()), 'round')} have a target that is also one in train."
        )


def _make(draft: Draft, wanted: list[int], least: int) -> None:
    rows = draft.splits == TRAIN
    domains, names = draft.domains[rows], " and ".join(SPLITS[split] for split in sorted(wanted))

    def split_by(labels: Indices) -> Indices:
        return _hold_out(_linked(labels[rows]), domains, wanted, least)

    # The user's own held-out rounds show whether they test on new pictures or on new utterances.
    on_known_pictures = not rows.all() and _is_training_target(draft, ~rows).mean() > 0.5
    if on_known_pictures:
        said = number_distinct(zip(draft.targets.tolist(), draft.utterances, strict=True))
        splits = split_by(np.c_[draft.chains, len(rows) + said])
        unit = "utterances, in whole chains, since the given splits share pictures too"
    else:
        splits = split_by(draft.originals())
        unit = "pictures, with all their captions"
        # Given distractors may tie nearly all pictures together.
        if _lacking(splits, domains, wanted) or (splits == TRAIN).mean() < 0.5:
            splits = split_by(draft.targets[:, None])
    for domain in _lacking(splits, domains, wanted):
        name = quoted(draft.domain_names[domain])
        draft.complaints.add(f"the domain {name} has too few different pictures to make {names}")
    draft.complaints.raise_any()

    draft.splits[rows] = splits
    draft.notes.append(f"To make {names}, train gave up some of each domain's {unit}.")
    if not on_known_pictures:
        _withdraw(draft, draft.targets[rows][splits != TRAIN])


def _withdraw(draft: Draft, held_out: Indices) -> None:
    """A listener would learn never to choose a picture that it met only as a distractor."""
    shown = np.isin(draft.originals(), held_out) & (draft.splits == TRAIN)[:, None]
    if shown.any():
        draft.images[shown] = ABSENT
        draft.notes.append(
            f"In {counted(int(shown.any(axis=1).sum()), 'training round')}, distractors that were "
            "held out are replaced. To keep them, give train, val and test in a split column."
        )


def _is_training_target(draft: Draft, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.isin(draft.targets[rows], draft.targets[draft.splits == TRAIN])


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
