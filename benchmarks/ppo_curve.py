"""Plot the learning curve of PPO, with the general listener beside it to show drift."""

import argparse

import numpy as np
import torch
from common import outside, panels, parser, save, scoring_rounds, wins

from refgame_agents import Zoo
from refgame_agents.models.speaker import SpeakerNet
from refgame_agents.rl.fine_tuning import ROUNDS_PER_ROLLOUT, fine_tune
from refgame_agents.speakers.ppo import KL_WEIGHT, LEARNING_RATE, ROUNDS
from refgame_env import Utterances
from refgame_experiments.table import Table

LABELS = ("Its listener, in domain", "Its listener, out of domain", "The general listener")


def main() -> None:
    arguments = parser(__doc__, limit=2000)
    arguments.add_argument("--audience", default="food")
    arguments.add_argument("--rounds", type=int, default=ROUNDS)
    args = arguments.parse_args()

    curves = []
    for seed in range(args.seeds):
        curves.append(learning_curve(Zoo(args.dataset, seed, args.preset), args))
    played, *scores = np.mean(curves, axis=0).T
    rows = [
        [f"{n:,.0f}", *(f"{s:.1f}" for s in row)] for n, *row in zip(played, *scores, strict=True)
    ]
    print(Table("Accuracy (%)", ["Rounds", *LABELS], rows).markdown())

    figure, [axes] = panels(1)
    axes.plot(played, np.transpose(scores), "o-", markersize=3, label=LABELS)
    axes.set(xlabel="Training rounds played", ylabel="Accuracy (%)")
    axes.set_title(f"PPO against the {args.audience} listener")
    axes.legend(frameon=False, loc="lower right", fontsize=9)
    save(figure, args.out / "ppo-curve.png")


def learning_curve(zoo: Zoo, args: argparse.Namespace) -> list[list[float]]:
    kit, rounds = zoo.speaker("baseline", args.audience).kit, scoring_rounds(zoo, args)
    listeners = zoo.listener(args.audience), zoo.listener("general")
    is_outside, points = outside(zoo, rounds, args.audience), []

    @torch.no_grad()
    def measure(played: int, net: SpeakerNet, every: int = 8 * ROUNDS_PER_ROLLOUT) -> None:
        if played % every == 0:
            model = kit.language_model.copy()
            model.net = net
            said = Utterances(
                model.texts(model.sample(model.encode(kit.view(rounds)), rounds.keys))
            )
            own, general = (wins(zoo, listener, rounds, said) for listener in listeners)
            points.append([played, own[~is_outside].mean(), own[is_outside].mean(), general.mean()])

    tuned, _ = fine_tune(kit, args.rounds, LEARNING_RATE, KL_WEIGHT, measure)
    measure(args.rounds, tuned, every=1)
    return points


if __name__ == "__main__":
    main()
