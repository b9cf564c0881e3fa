"""Listeners on PhotoBook photos that no training round shows, as target or as distractor.

Photos that ever appear together form a group. A quarter of the groups are for validation. The
others are dealt into folds, and each fold is scored by listeners that trained on the rest.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from refgame_agents import Listener, Zoo
from refgame_agents.loading.loader import load
from refgame_env import Chain, Dataset, Mention, load_dataset, rules
from refgame_env.game.randomness import derive
from refgame_env.support.fingerprints import digest

FOLDS, VALIDATION = 3, -1
LISTENERS = ["domain", "general", "pretrained", "pretrained[new_words=false]"]
LISTENERS += ["pretrained-general", "clip"]


def folds_of_rounds(dataset: Dataset) -> np.ndarray:
    """[R] each round's fold, or VALIDATION. Every domain is spread over the folds."""
    images, domain = dataset.rounds.images, dataset.rounds.domain
    links = images[:, :1].repeat(images.shape[1]), images.ravel()
    together = coo_array((np.ones(images.size), links), shape=(len(dataset.gallery),) * 2)
    count, group_of_photo = connected_components(together, directed=False)
    group = group_of_photo[images[:, 0]]
    home = np.array([np.bincount(domain[group == g]).argmax() for g in range(count)])
    fold, dealt = np.empty(count, int), 0
    for groups in (np.flatnonzero(home == d) for d in range(len(dataset.domains))):
        fold[groups[2::4]] = VALIDATION
        rest = np.setdiff1d(groups, groups[2::4])
        fold[rest], dealt = (dealt + np.arange(len(rest))) % FOLDS, dealt + len(rest)
    return fold[group]


def holding_out(dataset: Dataset, folds: np.ndarray, scored: int) -> Dataset:
    """The same rounds in the same order, with those of one fold as `test_unseen`."""
    rounds = dataset.rounds
    splits = np.where(folds == scored, "test_unseen", "train")
    if scored != VALIDATION:
        splits[folds == VALIDATION] = "val"
    # A domain with no validation group picks its epoch on PhotoBook's own validation rounds.
    lacks_group = ~np.isin(rounds.domain, rounds.domain[splits == "val"])
    splits[lacks_group & (splits == "train") & (dataset.round_splits == "val")] = "val"
    assert not np.isin(rounds.images[folds == scored], rounds.images[folds != scored]).any()
    mentions = map(Mention, dataset.round_names, dataset.utterances, rounds.images, rounds.target)
    chains = (
        Chain(str(split), dataset.domains[domain], [mention])
        for split, domain, mention in zip(splits, rounds.domain, mentions, strict=True)
    )
    source = digest(dataset.fingerprints["rounds"], splits.tolist())
    return Dataset(dataset.name, dataset.gallery, chains, source)


def wins(zoo: Zoo, name: str, sample: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Whether the listener picks the target on hearing what the person said, by column."""
    dataset, recipe = zoo.dataset, load(Listener, name)
    rounds = dataset.split("test_unseen")
    rounds = rules.deal(rounds[sample[rounds.ids]], zoo.seed)
    for index, domain in enumerate(dataset.domains if recipe.has_domain else [None]):
        choices = zoo.audience(zoo.listener_spec(recipe, domain)).choose(
            rounds, dataset.utterances[rounds.ids]
        )
        won = choices == rounds.target
        if domain:
            yield "IND", won[rounds.domain == index]
            yield "OOD", won[rounds.domain != index]
        else:
            yield "All", won


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listeners", nargs="+", default=LISTENERS)
    parser.add_argument("--limit", type=int, help="score a sample of this many rounds")
    parser.add_argument("--validation", action="store_true", help="score the validation groups")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    photobook = load_dataset("photobook")
    folds = folds_of_rounds(photobook)
    scored = np.flatnonzero((folds == VALIDATION) == args.validation)
    sample = np.zeros(len(folds), bool)
    sample[scored[derive("held out", scored).argsort()[: args.limit]]] = True
    cells = defaultdict(list)
    for fold in np.unique(folds[scored]):
        zoo = Zoo(holding_out(photobook, folds, fold), args.seed)
        for name in args.listeners:
            by_column = defaultdict(list)
            for column, won in wins(zoo, name, sample):
                by_column[column].extend(won)
            for column, all_won in by_column.items():
                cells[name, column].append(all_won)

    photos = len(np.unique(photobook.rounds.images[sample]))
    print(f"{sample.sum():,} rounds, {photos} photos. Accuracy in %, and by fold:")
    for (name, column), parts in cells.items():
        each = ", ".join(f"{100 * np.mean(part):.1f}" for part in parts)
        print(f"{name:30} {column}  {100 * np.concatenate(parts).mean():.1f}  ({each})")


if __name__ == "__main__":
    main()
