"""What several test files need: a tiny dataset, and short ways to play and to run the command."""

import json
from typing import NamedTuple

import numpy as np
from hypothesis import settings

from refgame_agents import Zoo
from refgame_env import Chain, Dataset, Gallery, Mention, rules
from refgame_experiments import cli
from refgame_experiments.benchmark import choose_rounds
from refgame_experiments.config import Benchmark

quick = settings(derandomize=True, deadline=None, max_examples=50, database=None)

# The `zoo` fixture's settings, so that the command finds its networks in the cache.
QUICK_RUN = ("benchmark", "--dataset=shapes", "--preset=quick", "--set=precision=float64")

_NOUNS = {"farm": ("cow", "pig", "hen", "goat"), "sea": ("cod", "eel", "crab", "seal")}
TINY_SIZES = {"train": 48, "val": 16, "test_seen": 16}


class _Squares(Gallery):
    def picture(self, image):
        return np.full((40, 48, 3), 30 * image, np.uint8)

    def _compute_features(self):
        return np.eye(len(self), 10, dtype=np.float32)


def tiny_dataset():
    """Unlike the built-in ones: 2 domains, 3 candidates and 10 features."""
    chains = []
    for split, size in TINY_SIZES.items():
        for side, (domain, nouns) in enumerate(_NOUNS.items()):
            for number in range(size // 4):
                images = [4 * side + (number + offset) % 4 for offset in range(3)]
                texts = f"i see the {nouns[number % 4]}", f"{nouns[number % 4]} again"
                names = (f"{split}-{domain}-{number}-{place}" for place in (1, 2))
                mentions = [Mention(n, t, images, 0) for n, t in zip(names, texts, strict=True)]
                chains.append(Chain(split, domain, mentions))
    gallery = _Squares([noun for nouns in _NOUNS.values() for noun in nouns], "squares")
    return Dataset("tiny", gallery, chains, "tiny")


def tiny_zoo(seed=0, preset="quick", **changes):
    """Trains in a blink, so a test can afford its own."""
    return Zoo(tiny_dataset(), seed, preset, "cpu", changes)


def some_rounds(zoo, count, split="val"):
    """Dealt rounds, evenly over the domains."""
    return rules.deal(choose_rounds(zoo.dataset, Benchmark(split=split, limit=count)), zoo.seed)


def play_episode(env, speaker, listener, seed=0):
    """Yields each round's (speaker's observation, utterance, choice, reward)."""
    players = {"speaker_0": speaker, "listener_0": listener}
    observations, _ = env.reset(seed=seed)
    while env.agents:
        shown = observations["speaker_0"]
        said = {name: players[name].act(observations[name]) for name in env.agents}
        observations, *_ = env.step(said)
        chosen = {name: players[name].act(observations[name]) for name in env.agents}
        observations, rewards, *_ = env.step(chosen)
        yield shown, said["speaker_0"], chosen["listener_0"], rewards["speaker_0"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def run_command(capsys, *arguments):
    capsys.readouterr()
    try:
        status = cli.main([str(argument) for argument in arguments])
    except SystemExit as stop:  # argparse's way out
        status = stop.code
    return Outcome(status, *capsys.readouterr())


def read_run(folder):
    """A run's records and results, read as an outside program would."""
    lines = (folder / "rounds.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines], json.loads((folder / "results.json").read_bytes())


def entries(home, stage="*"):
    return sorted(home.glob(f"stages-v*/{stage}/*.entry"))
