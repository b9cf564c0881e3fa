"""Which listener understands people best in a folder that has features and no pictures.

Each folder holds a random sample of a built-in dataset's captions. It names no domains.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from refgame_agents import Zoo
from refgame_env import load_dataset, rules

LISTENERS = ("domain", "general", "contextual")


class Sample(NamedTuple):
    dataset: str
    captions: int
    columns: tuple[str, ...] = ()
    """Those beside `image` and `utterance`. The reader chooses what is left out."""


SAMPLES = (
    Sample("shapes", 500),
    Sample("shapes", 3000),
    Sample("colors", 3000, ("distractors",)),
    Sample("photobook", 4000),
    Sample("photobook", 4000, ("distractors", "split")),
)


def write_folder(sample: Sample, folder: Path) -> None:
    dataset = load_dataset(sample.dataset)
    ids = np.flatnonzero(dataset.round_splits != "test_unseen")
    rounds = dataset.rounds[np.random.default_rng(0).choice(ids, sample.captions, replace=False)]
    names = np.array([f"{image}.png" for image in dataset.gallery.ids])
    others = map(np.delete, names[rounds.images], rounds.target)
    table = {
        "image": names[rounds.target_image],
        "utterance": dataset.utterances[rounds.ids],
        "distractors": list(map("|".join, others)),
        "split": dataset.round_splits[rounds.ids],
    }
    columns = ["image", "utterance", *sample.columns]
    pd.DataFrame(table)[columns].to_csv(folder / "captions.csv", index=False)
    np.savez(folder / "features.npz", images=names, features=dataset.gallery.features)


def accuracy(zoo: Zoo, listener: str, split: str) -> float:
    """Each round is heard by the listener of its own domain, if there is one."""
    dataset, right = zoo.dataset, []
    for domain in dataset.domains:
        rounds = rules.deal(dataset.split(split, domain), zoo.seed)
        audience = zoo.audience(zoo.listener_spec(listener, domain))
        right.append(audience.choose(rounds, dataset.utterances[rounds.ids]) == rounds.target)
    return 100 * np.concatenate(right).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="val")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    print(f"| Captions | Columns given | Rounds | Chance | {' | '.join(LISTENERS)} |")
    for sample in SAMPLES:
        with tempfile.TemporaryDirectory() as folder:
            write_folder(sample, Path(folder))
            dataset = load_dataset(folder)
            zoo = Zoo(dataset, args.seed)
            scores = [accuracy(zoo, name, args.split) for name in LISTENERS]
        cells = [
            f"{sample.captions:,} of `{sample.dataset}`",
            ", ".join(sample.columns),
            f"{len(dataset.split(args.split)):,}",
            f"{100 / dataset.candidate_count:.1f}",
            *(f"{score:.1f}" for score in scores),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
