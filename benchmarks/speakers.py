"""Time each speaker against one audience: in a batch, and round by round through `env.step`."""

from time import perf_counter
from typing import Any

from common import parser, scoring_rounds

from refgame_agents import Speaker, Zoo
from refgame_agents.loading.catalog import NEED_A_DOWNLOAD, SPEAKERS
from refgame_env import ReferenceParallelEnv, rules
from refgame_env.rules import Listens
from refgame_experiments.table import Table


def through_the_environment(
    zoo: Zoo, speaker: Speaker, listener: Listens, count: int, seed: int = 0, **options: Any
) -> float:
    """Seconds per round over whole episodes of `count` rounds or more, with the listener's turn."""
    env = ReferenceParallelEnv(zoo.dataset, **options)
    players, steps = {"speaker_0": speaker, "listener_0": listener}, 0
    env.reset(seed=seed)
    started = perf_counter()
    while steps < 2 * count:
        observations, _ = env.reset()
        while env.agents:
            observations, *_ = env.step({n: players[n].act(observations[n]) for n in env.agents})
            steps += 1
    return 2 * (perf_counter() - started) / steps


def main() -> None:
    arguments = parser(__doc__, limit=1000)
    arguments.add_argument(
        "--speakers",
        nargs="+",
        default=[
            *(name for name in SPEAKERS if name not in NEED_A_DOWNLOAD),
            "baseline[top_p=0]",
            "rsa[top_p=0]",
        ],
    )
    arguments.add_argument("--single", type=int, default=50, help="rounds through env.step")
    args = arguments.parse_args()

    zoo = Zoo(args.dataset, 0, args.preset)
    rounds, listener, rows = scoring_rounds(zoo, args), zoo.listener("food"), []
    for name in args.speakers:
        speaker = zoo.speaker(name, "food")
        single = through_the_environment(zoo, speaker, listener, args.single, split=args.split)
        started = perf_counter()
        rules.speak(speaker, zoo.dataset.gallery, rounds)
        batched = (perf_counter() - started) / len(rounds)
        rows.append([name, f"{1000 * batched:.2f}", f"{1000 * single:.1f}"])
    header = ["Speaker", f"In a batch of {len(rounds):,}", "Through env.step"]
    print(Table("Milliseconds per round", header, rows).markdown())


if __name__ == "__main__":
    main()
