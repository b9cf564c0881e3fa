"""Domains for a folder that names none: clusters of its pictures."""

from itertools import product

import numpy as np

from refgame_env.data.folder.draft import Draft, Indices
from refgame_env.data.folder.preferences import FILE

_USUAL_DOMAINS = 5  # as in PhotoBook
_PICTURES_PER_DOMAIN, _SMALLEST_CHOSEN, _SMALLEST_POSSIBLE = 16, 8, 3
_TRIES, _ITERATIONS = 5, 20


def choose_domains(draft: Draft, asked: int | None) -> None:
    if draft.domain_names:
        if asked not in (None, len(draft.domain_names)):
            cause = f"domains is {asked}, but the captions name {len(draft.domain_names)}"
            raise draft.complaints.fatal(cause, file=FILE)
        return
    pictures = len(np.unique(draft.targets))
    if asked:
        counts, least = [asked] if 1 < asked <= pictures else [], _SMALLEST_POSSIBLE
    else:
        most = min(_USUAL_DOMAINS, pictures // _PICTURES_PER_DOMAIN)
        counts, least = list(range(most, 1, -1)), _SMALLEST_CHOSEN

    if counts and (clusters := _cluster(draft, counts, least)) is not None:
        count = int(clusters.max()) + 1
        draft.domains = clusters
        draft.domain_names = [f"cluster-{n:0{len(str(count))}}" for n in range(1, count + 1)]
        draft.notes.append(f"The {count} domains are k-means clusters of the pictures' features.")
    elif asked in (None, 1):
        draft.domain_names = ["all"]
        reason = f"{FILE} asks for one" if asked else "the pictures make no clusters large enough"
        draft.notes.append(f"There is one domain, all: {reason}.")
    else:
        cause = f"the pictures make no {asked} clusters with rounds for each split; ask for fewer"
        raise draft.complaints.fatal(cause, file=FILE)


def _cluster(draft: Draft, counts: list[int], least: int) -> Indices | None:
    """[B] each round's cluster, 0 the largest, for the first of `counts` that is usable.

    A usable cluster has `least` pictures, and rounds of every split.
    """
    from scipy.cluster.vq import ClusterError, kmeans2  # slow to import

    pictures, picture = np.unique(draft.targets, return_inverse=True)
    points, splits = draft.points[pictures], len(np.unique(draft.splits))
    for count, seed in product(counts, range(_TRIES)):
        try:
            with np.errstate(invalid="ignore"):  # if all points are equal
                _, labels = kmeans2(
                    points, count, _ITERATIONS, minit="++", missing="raise", seed=seed
                )
        except ClusterError:
            continue
        sizes = np.bincount(labels, minlength=count)
        covered = len(np.unique(draft.splits * count + labels[picture]))
        if sizes.min() >= least and covered == count * splits:
            return (-sizes).argsort(stable=True).argsort()[labels[picture]]
    return None
