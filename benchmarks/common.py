"""What the scripts in this folder share."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from refgame_agents import Zoo
from refgame_env import Rounds, Utterances, rules
from refgame_experiments.benchmark import choose_rounds
from refgame_experiments.config import Benchmark
from refgame_experiments.render import plotting


def parser(description: str | None, limit: int, seeds: int = 1) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--dataset", default="photobook")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--split", default="test_seen", help="the rounds to score on")
    parser.add_argument("--limit", type=int, default=limit, help="how many of them")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--out", type=Path, default=Path("runs"), help="the folder for plots")
    return parser


def scoring_rounds(zoo: Zoo, args: argparse.Namespace) -> Rounds:
    return rules.deal(
        choose_rounds(zoo.dataset, Benchmark(split=args.split, limit=args.limit)), zoo.seed
    )


def outside(zoo: Zoo, rounds: Rounds, domain: str) -> np.ndarray:
    return rounds.domain != zoo.dataset.domains.index(domain)


def wins(zoo: Zoo, listener: rules.Listens, rounds: Rounds, said: Utterances) -> np.ndarray:
    """[B] 100 where the listener picks the target, and otherwise 0."""
    scores = rules.listen(listener, zoo.dataset.gallery, rounds.images, said)
    return 100 * rules.reward(rounds.target, rules.choose(scores))


def panels(count: int) -> tuple[Figure, list[Axes]]:
    figure, all_axes = plotting.panels(count, size=(4.3, 3.8), sharey=True)
    all_axes[0].set_ylim(0, 102)
    return figure, all_axes


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    print(f"wrote {path}")
