"""Check by simulation that 95% intervals cover the truth 95% of the time.

Each simulated run draws new pictures, seeds and participants. Each shifts the chance of success,
for both speakers and for one alone, and is as likely to raise it as to lower it.
"""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from refgame_experiments import statistics
from refgame_experiments.table import Table


class World(NamedTuple):
    name: str
    pictures: int = 120
    rounds: int = 1200
    seeds: int = 1
    participants: int = 0
    accuracy: float = 0.5
    gain: float = 0.08
    by_picture: float = 0.1
    by_seed: float = 0.0
    by_participant: float = 0.0


SEED_SHIFTS = {"do not differ": 0, "differ a little": 0.02, "differ": 0.04, "differ widely": 0.08}
WORLDS = [
    World("1 seed"),
    World("1 seed, independent rounds", by_picture=0),
    World("17 pictures", pictures=17, by_picture=0.15),
    World("100 rounds", rounds=100),
    World("Near the ceiling", accuracy=0.97, gain=0.01, by_picture=0.007),
    *(
        World(f"{seeds} seeds that {how}", seeds=seeds, by_seed=shift)
        for seeds in (2, 3, 5)
        for how, shift in SEED_SHIFTS.items()
    ),
    World(
        "Study of 5 who differ widely", pictures=40, rounds=40, participants=5, by_participant=0.11
    ),
    World("Study of 8", pictures=40, rounds=40, participants=8, by_participant=0.08),
    World("Study of 24", pictures=40, rounds=40, participants=24, by_participant=0.08),
]


def simulate(world: World, random: np.random.Generator) -> Iterator[pd.DataFrame]:
    """The rounds of the better speaker, then of the other."""
    picture = random.integers(world.pictures, size=world.rounds)
    shape = world.seeds, world.rounds, world.participants or 1
    seed, round_id, participant = (axis.ravel() for axis in np.indices(shape))
    rounds = pd.DataFrame({"seed": seed, "round_id": round_id, "participant": participant})
    rounds = rounds.assign(picture=picture[round_id], domain=picture[round_id] % 3, listener=0)

    def shifts() -> np.ndarray:
        sizes = {"picture": world.pictures, "seed": world.seeds, "participant": shape[2]}
        return sum(
            getattr(world, f"by_{name}") * random.uniform(-1, 1, size)[rounds[name]]
            for name, size in sizes.items()
        )

    shared = shifts()
    for speaker, gain in enumerate((world.gain, 0)):
        correct = random.random(len(rounds)) < world.accuracy + gain + shared + shifts()
        heard = (round_id + participant) % 2 == speaker if world.participants else slice(None)
        yield rounds.assign(correct=correct)[heard]


def coverage(world: World, repeats: int) -> tuple[float, float]:
    """The percentages of intervals that hold the true accuracy, and the true difference."""
    random, hits = np.random.default_rng(0), []
    design = statistics.STUDY if world.participants else statistics.RUN
    for _ in range(repeats):
        better, worse = simulate(world, random)
        accuracy = statistics.percentage(worse, "correct", *design)
        gap, _ = statistics.difference(better, worse, "correct", *design)
        truth = 100 * world.accuracy
        hits.append((accuracy.low <= truth <= accuracy.high, gap.low <= world.gain <= gap.high))
    return tuple(100 * np.mean(hits, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    repeats = parser.parse_args().repeats
    rows = [[world.name, *(f"{c:.1f}" for c in coverage(world, repeats))] for world in WORLDS]
    print(Table("Coverage (%)", ["World", "Accuracy", "Difference"], rows).markdown())
