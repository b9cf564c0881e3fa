"""Table 1: what each domain of a dataset holds."""

import numpy as np

from refgame_env.dataset import Dataset
from refgame_experiments.table import Table


def data_tables(dataset: Dataset) -> list[Table]:
    members = {name: dataset.rounds.domain == index for index, name in enumerate(dataset.domains)}
    words = {name: _words(dataset, rows) for name, rows in members.items()}
    members["all"] = np.ones(len(dataset.rounds), bool)
    statistics, sizes = [], []
    for name, rows in members.items():
        statistics.append(
            [
                name,
                f"{rows.mean():.1%}",
                f"{rows.sum():,}",
                f"{len(words.get(name) or _words(dataset, rows)):,}",
                f"{len(np.unique(dataset.rounds.images[rows])):,}",
                *(_distinctness(name, words) if name in words else ("-", "-")),
            ]
        )
        sizes.append(
            [name, *(f"{(dataset.round_splits[rows] == s).sum():,}" for s in dataset.splits)]
        )
    return [
        Table(
            f"Table 1: the domains of {dataset.name}",
            ["Domain", "Share", "Utterances", "Words", "Images", "Specific", "Overlap"],
            statistics,
            "Specific: words in no other domain. Overlap: the largest Jaccard index with another.",
        ),
        Table("Rounds by split", ["Domain", *dataset.splits], sizes),
    ]


def _words(dataset: Dataset, rows: np.ndarray) -> set[str]:
    return set(" ".join(dataset.utterances[rows]).split())


def _distinctness(domain: str, words: dict[str, set[str]]) -> tuple[str, str]:
    own, others = words[domain], {name: theirs for name, theirs in words.items() if name != domain}
    overlap, nearest = max((len(own & w) / len(own | w), name) for name, w in others.items())
    return f"{len(own.difference(*others.values())) / len(own):.1%}", f"{overlap:.1%} ({nearest})"
