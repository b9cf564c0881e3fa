"""Time training and steering at Table 4's sizes, beside plain Algorithm 1.

The networks train for one epoch on a sample of PhotoBook, with its whole vocabulary and 2,048
features. A step of steering plans one utterance, judges it and updates h0.
"""

import argparse
import copy
import os
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import torch
from algorithm_1 import algorithm_1
from arithmetic import Arithmetic, matrix_throughput
from speakers import through_the_environment
from torch.optim.optimizer import register_optimizer_step_post_hook

from refgame_agents import Zoo
from refgame_agents.speakers.steered import AudienceAwareSpeaker
from refgame_env import Dataset, SpeakerView, Utterances, load_dataset, rules
from refgame_experiments.benchmark import choose_rounds
from refgame_experiments.config import Benchmark
from refgame_experiments.table import Table

NETWORKS = ("speaker", "listener", "simulator")
WARM_UP = 4

Row = tuple[str, float, float, float]
"""The work, how many are done in a second, and each one's mean words and operations."""


class Recording(AudienceAwareSpeaker):
    planned: list[list[str]]

    def speak(self, view: SpeakerView) -> Utterances:
        said = super().speak(view)
        self.planned += [trace.texts for trace in said.traces]
        return said


def sample_of(dataset: Dataset, rounds: int) -> Dataset:
    _ = dataset.vocabulary, dataset.gallery.features  # of the whole, and through the usual cache
    sample = copy.copy(dataset)
    sample.round_splits = dataset.round_splits.copy()
    for split, count in ("train", rounds), ("val", 128):
        sample.round_splits[
            np.random.default_rng(0).permutation(dataset.split(split).ids)[count:]
        ] = ""
    return sample


def mean_words(texts: Iterable[str]) -> float:
    return fmean(len(text.split()) for text in texts)


def training(zoo: Zoo, previous: float) -> Iterator[Row]:
    said = mean_words(zoo.dataset.utterances[zoo.dataset.split("train").ids])
    stages = (
        lambda: zoo.language_model,
        lambda: zoo.listener("general"),
        lambda: zoo.speaker("self-aware"),
    )
    moments: list[float] = []
    with register_optimizer_step_post_hook(lambda *_: moments.append(perf_counter())):
        for network, train in zip(NETWORKS, stages, strict=True):
            moments.clear()
            train()
            seconds = np.diff(moments[WARM_UP:]).mean()
            if network == "simulator":  # it learns from the speaker's words
                view = SpeakerView(zoo.dataset.gallery, zoo.dataset.split("train")[:512])
                said = mean_words(zoo.speaker("baseline").speak(view))
            operations = Arithmetic(zoo).training(network, said, previous)
            rate = getattr(zoo.settings, network).batch_size / seconds
            yield f"Training the {network}, samples", rate, said, operations


def steering(zoo: Zoo, previous: float, batch: int, single: int) -> Iterator[Row]:
    speaker, listener = zoo.speaker(Recording, "food"), zoo.listener("food")
    rounds = rules.deal(choose_rounds(zoo.dataset, Benchmark(limit=batch)), 0)
    view = SpeakerView(zoo.dataset.gallery, rounds[np.random.default_rng(0).permutation(batch)])

    def plainly() -> None:
        given = speaker.steps, speaker.rate
        for one in view[:single].batches(1):
            texts, _ = algorithm_1(zoo.language_model, speaker.simulator, one, *given)
            speaker.planned.append(texts)

    works: dict[str, Callable[[], object]] = {
        f"in a batch of {batch:,}": lambda: speaker.speak(view),
        "in a batch of 32": lambda: [speaker.speak(part) for part in view[:128].batches(32)],
        "through env.step": lambda: through_the_environment(
            zoo, speaker, listener, single, split="test_seen"
        ),
        "by plain Algorithm 1": plainly,
    }
    speaker.planned = []
    speaker.speak(view[:8])
    for name, work in works.items():
        speaker.planned, started = [], perf_counter()
        work()
        seconds = perf_counter() - started
        texts = [text for plans in speaker.planned for text in plans]
        said, steps = mean_words(texts), len(texts) / len(speaker.planned)
        operations = Arithmetic(zoo).steering(said, previous, steps)
        yield f"Steering {name}, steps", len(texts) / seconds, said, operations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="bfloat16")
    parser.add_argument("--rounds", type=int, default=3200, help="to train on")
    parser.add_argument("--batch", type=int, default=1024, help="rounds steered at once")
    parser.add_argument("--single", type=int, default=40, help="rounds steered one at a time")
    args = parser.parse_args()

    dataset = sample_of(load_dataset("photobook"), args.rounds)
    previous = fmean(len(text.split()) or 1 for text in dataset.split("train").previous)
    settings = {f"{network}.epochs": 1 for network in NETWORKS} | {
        "speaker.batch_size": 32,
        "speaker.learning_rate": 1e-3,  # so that one short epoch gives sentences of a usual length
        "precision": args.precision,
    }
    zoo = Zoo(dataset, 0, "paper", "cpu", settings)
    peak = matrix_throughput(getattr(torch, args.precision))
    with TemporaryDirectory() as os.environ["REFGAME_HOME"]:
        found = [*training(zoo, previous), *steering(zoo, previous, args.batch, args.single)]
    rows = [
        [work, f"{rate:,.0f}", f"{words:.1f}", f"{rate * operations / peak:.0%}"]
        for work, rate, words, operations in found
    ]
    header = ["Work", "Per second", "Words", "Share of the matrix throughput"]
    note = f"The machine multiplies matrices at {peak / 1e9:.0f} GFLOP/s."
    print(Table(f"Table 4's sizes, in {args.precision}", header, rows, note).markdown())


if __name__ == "__main__":
    main()
