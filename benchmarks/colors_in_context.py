"""The listeners and speakers of Colors in Context, by condition, beside people."""

import argparse
import copy
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from refgame_agents import Zoo
from refgame_env import Dataset, Rounds, load_dataset, rules
from refgame_env.game.vocabulary import count_words
from refgame_experiments import statistics

LISTENERS = ("contextual", "general", "blind", "rsa")
SPEAKERS = ("human", "baseline", "baseline[top_p=0]", "rsa")
JUDGES = ("contextual", "general")
CONDITIONS = ("far", "split", "close")
WORDLESS = "contextual, without the words"
_BATCH = 1024
_LOOKALIKES = {"forest", "forrest", "timer"}
"""Words that end like a comparative or a superlative, and are neither."""


def without_words(dataset: Dataset) -> Dataset:
    """The same rounds with nothing said, to learn which colours tend to be the target."""
    silent = copy.copy(dataset)
    silent.utterances = np.full_like(dataset.utterances, "")
    silent.fingerprints = {**dataset.fingerprints, "utterances": "none"}
    return silent


def heard(zoo: Zoo, listener: str, rounds: Rounds, texts: Sequence[str]) -> np.ndarray:
    """[B] whether the listener finds the target."""
    return zoo.audience(zoo.listener_spec(listener)).choose(rounds, texts) == rounds.target


def graded_words(dataset: Dataset, ending: str) -> set[str]:
    """The words that add `ending` to a common one: darker, bluer, redder, muddier."""
    counts = count_words(dataset.utterances[dataset.split("train").ids])
    stems = [word for word, count in counts.items() if count >= 10 and len(word) >= 3]
    spellings = ((s, s + s[-1], s.removesuffix("e"), re.sub("y$", "i", s)) for s in stems)
    return {stem + ending for forms in spellings for stem in forms} & counts.keys() - _LOOKALIKES


def listening(zoo: Zoo, rounds: Rounds) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    dataset = zoo.dataset
    yield "people", {"accuracy": dataset.human_correct[rounds.ids]}
    for name in LISTENERS:
        yield name, {"accuracy": heard(zoo, name, rounds, dataset.utterances[rounds.ids])}
    silent = Zoo(without_words(dataset), zoo.seed, settings={"precision": zoo.settings.precision})
    yield WORDLESS, {"accuracy": heard(silent, "contextual", rounds, [""] * len(rounds))}


def speaking(zoo: Zoo, rounds: Rounds) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    other_seed = abs(zoo.seed - 1)  # as for the benchmark's default transfer listener
    comparatives = graded_words(zoo.dataset, "er") | {"more", "less"}
    superlatives = graded_words(zoo.dataset, "est") | {"most", "least"}
    for name in SPEAKERS:
        speaker, gallery = zoo.speaker(name, listener="contextual"), zoo.dataset.gallery
        parts = (rounds[start : start + _BATCH] for start in range(0, len(rounds), _BATCH))
        texts = [text for part in parts for text in rules.speak(speaker, gallery, part).texts]
        words = [re.findall(r"[a-z']+", text.lower()) for text in texts]
        yield (
            name,
            {
                **{j: heard(zoo, f"{j}[seed={other_seed}]", rounds, texts) for j in JUDGES},
                "words": np.array([len(said) for said in words]),
                "comparatives": np.array([not comparatives.isdisjoint(said) for said in words]),
                "superlatives": np.array([not superlatives.isdisjoint(said) for said in words]),
            },
        )


def print_tables(frame: pd.DataFrame, measures: Sequence[str]) -> None:
    for measure in measures:
        scale = 1 if measure == "words" else 100
        print(f"\n{measure}\n| | All | {' | '.join(CONDITIONS)} | Each seed |")
        for name, own in frame.groupby("agent", sort=False):
            overall = f"{own[measure].mean():.2f}"
            if scale == 100:
                overall = statistics.percentage(own, measure, statistics.POOLED).text(2)
            by_condition = scale * own.groupby("condition")[measure].mean()[list(CONDITIONS)]
            by_seed = scale * own.groupby("seed")[measure].mean()
            cells = [f"{value:.1f}" for value in by_condition]
            print(f"| {name} | {overall} | {' | '.join(cells)} | {by_seed.round(2).tolist()} |")


def print_gap(
    frame: pd.DataFrame, measure: str, first: str, second: str, resampled: str = "picture"
) -> None:
    sides = (frame[frame["agent"] == name] for name in (first, second))
    gap = statistics.difference(*sides, measure, statistics.POOLED, (resampled, "seed"))
    print(f"{measure}: {first} less {second} is {gap.estimate.in_points().text(2, '+')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=["listeners", "speakers"])
    parser.add_argument("--split", default="test")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--precision", default="float32")
    args = parser.parse_args()

    dataset, frames = load_dataset("colors"), []
    for seed in range(args.seeds):
        zoo = Zoo(dataset, seed, settings={"precision": args.precision})
        rounds = rules.deal(dataset.split(args.split), seed)
        condition = dataset.column("condition")[rounds.ids]
        shared = {"seed": seed, "picture": rounds.target_image, "condition": condition}
        shared["pair"] = [name.rpartition("-")[0] for name in dataset.round_names[rounds.ids]]
        for name, measures in (listening if args.role == "listeners" else speaking)(zoo, rounds):
            frames.append(pd.DataFrame({"agent": name, **shared, **measures}))

    frame = pd.concat(frames, ignore_index=True)
    print_tables(frame, list(measures))
    if args.role == "listeners":
        print_gap(frame, "accuracy", "contextual", "people")
        print("resampling pairs of people, ", end="")
        print_gap(frame, "accuracy", "contextual", "people", resampled="pair")
        print_gap(frame, "accuracy", "rsa", "contextual")
    else:
        close = frame[frame["condition"] == "close"]
        for judge in JUDGES:
            print_gap(frame, judge, "rsa", "human")
            for baseline in "baseline", "baseline[top_p=0]":
                print("on close rounds, ", end="")
                print_gap(close, judge, "rsa", baseline)


if __name__ == "__main__":
    main()
