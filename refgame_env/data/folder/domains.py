"""Domains for a folder that names none: clusters of its pictures."""

from itertools import product

import numpy as np

from refgame_env.data.folder.preferences import FILE
from refgame_env.data.folder.rounds import TRAIN, FolderRounds, Indices

_USUAL_DOMAINS = 5  # as in PhotoBook
_PICTURES_PER_DOMAIN, _SMALLEST_CHOSEN, _SMALLEST_POSSIBLE = 16, 8, 3
_TRIES, _ITERATIONS = 5, 20


def choose_domains(rounds: FolderRounds, asked: int | None) -> None:
    if rounds.domain_names:
        if asked not in (None, len(rounds.domain_names)):
            cause = f"domains is {asked}, but the captions name {len(rounds.domain_names)}"
            raise rounds.diagnostics.fatal(cause, file=FILE)
        return
    pictures = len(np.unique(rounds.targets))
    trains = TRAIN in rounds.splits
    if asked:
        counts, least = [asked] if 1 < asked <= pictures else [], _SMALLEST_POSSIBLE
    else:
        most = min(_USUAL_DOMAINS, pictures // _PICTURES_PER_DOMAIN) if trains else 1
        counts, least = list(range(most, 1, -1)), _SMALLEST_CHOSEN

    if counts and (clusters := _cluster(rounds, counts, least)) is not None:
        count = int(clusters.max()) + 1
        rounds.domains = clusters
        rounds.domain_names = [f"cluster-{n:0{len(str(count))}}" for n in range(1, count + 1)]
        rounds.diagnostics.notes.append(
            f"The {count} domains are k-means clusters of the pictures' features."
        )
    elif asked in (None, 1):
        rounds.domain_names = ["all"]
        reason = "the pictures make no clusters large enough" if trains else "nothing is trained"
        reason = f"{FILE} asks for one" if asked else reason
        rounds.diagnostics.notes.append(f"There is one domain, all: {reason}.")
    else:
        cause = f"the pictures make no {asked} clusters with rounds for each split; ask for fewer"
        raise rounds.diagnostics.fatal(cause, file=FILE)


def _cluster(rounds: FolderRounds, counts: list[int], least: int) -> Indices | None:
    """[B] each round's cluster, 0 the largest, for the first of `counts` that is usable.

    A usable cluster has `least` pictures, and rounds of every split.
    """
    from scipy.cluster.vq import ClusterError, kmeans2  # slow to import

    pictures, picture = np.unique(rounds.targets, return_inverse=True)
    points, splits = rounds.points("domains")[pictures], len(np.unique(rounds.splits))
    for count, seed in product(counts, range(_TRIES)):
        try:
            with np.errstate(invalid="ignore"):  # if all points are equal
                _, labels = kmeans2(
                    points, count, _ITERATIONS, minit="++", missing="raise", seed=seed
                )
        except ClusterError:
            continue
        sizes = np.bincount(labels, minlength=count)
        covered = len(np.unique(rounds.splits * count + labels[picture]))
        if sizes.min() >= least and covered == count * splits:
            return (-sizes).argsort(stable=True).argsort()[labels[picture]]
    return None
