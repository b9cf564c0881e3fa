"""Plot `online`'s success against rounds played, with a known listener and with a new one.

It learns on training rounds. At each point it is frozen, and scored on out-of-domain rounds.
"""

import argparse
from itertools import pairwise

import numpy as np
from common import outside, panels, parser, save, scoring_rounds, wins

from refgame_agents import Listener, Speaker, Zoo
from refgame_env import SpeakerView, rules
from refgame_experiments.table import Table

STOPS = {
    "A known listener": (0, 1, 2, 3, 5, 10, 20, 100, 200),
    "A newly trained listener": (0, 10, 100, 500, 1000, 2500, 5000),
}
ONE_AT_A_TIME, BATCH = 20, 50  # later, its belief hardly moves within a batch


def score(
    zoo: Zoo, speaker: Speaker, listener: Listener, domain: str, args: argparse.Namespace
) -> float:
    rounds = scoring_rounds(zoo, args)
    rounds = rounds[outside(zoo, rounds, domain)]
    return wins(zoo, listener, rounds, rules.speak(speaker, zoo.dataset.gallery, rounds)).mean()


def curve(
    zoo: Zoo, listener: Listener, domain: str, stops: list[int], args: argparse.Namespace
) -> list[float]:
    """`guided`'s score when told the domain, then `online`'s at each stop."""
    speaker, gallery = zoo.speaker("online"), zoo.dataset.gallery
    rounds = speaker.kit.data("train")
    order = np.random.default_rng([zoo.seed, zoo.dataset.domains.index(domain)]).permutation(
        len(rounds)
    )
    scores = [
        score(zoo, s, listener, domain, args) for s in (zoo.speaker("guided", domain), speaker)
    ]
    for start, stop in pairwise(stops):
        size = 1 if stop <= ONE_AT_A_TIME else BATCH
        for first in range(start, stop, size):
            batch = rounds[order[first : min(first + size, stop)]]
            said = rules.speak(speaker, gallery, batch)
            choices = rules.choose(rules.listen(listener, gallery, batch.images, said))
            speaker.observe(SpeakerView(gallery, batch), said, choices)
        scores.append(score(zoo, speaker, listener, domain, args))
    return scores


def main() -> None:
    arguments = parser(__doc__, limit=200, seeds=5)
    arguments.add_argument("--new-audiences", type=int, default=1, help="per seed, in rotation")
    arguments.add_argument("--rounds", type=int, default=5000, help="the most to play")
    args = arguments.parse_args()

    figure, all_axes = panels(2)
    for is_new, (axes, (title, every_stop)) in enumerate(zip(all_axes, STOPS.items(), strict=True)):
        stops, curves = [stop for stop in every_stop if stop <= args.rounds], []
        for seed in range(args.seeds):
            zoo, listeners = (Zoo(args.dataset, s, args.preset) for s in (seed, seed + is_new))
            count = args.new_audiences if is_new else None
            for domain in np.roll(zoo.dataset.domains, -seed)[:count].tolist():
                curves.append(curve(zoo, listeners.listener(domain), domain, stops, args))
        guided, *online = np.mean(curves, axis=0)
        row = [f"{value:.1f}" for value in (guided, *online)]
        print(Table(title, ["guided", *(f"After {stop}" for stop in stops)], [row]).markdown())

        axes.plot(stops, np.transpose(curves)[1:], color="tab:blue", alpha=0.15, linewidth=1)
        axes.plot(stops, online, "o-", color="tab:blue", label="online")
        axes.axhline(guided, color="black", linestyle="--", label="guided, told the domain")
        axes.set(title=title, xlabel="Rounds played", xscale="symlog", xlim=(0, None))
    all_axes[0].set_ylabel("Out-of-domain accuracy (%)")
    all_axes[0].legend(frameon=False, loc="lower right")
    save(figure, args.out / "online-curves.png")


if __name__ == "__main__":
    main()
