"""What a round of `convention` with `adaptive` costs, in one game of growing length."""

from time import process_time

from common import parser

from refgame_agents import Zoo
from refgame_env import rules
from refgame_experiments.table import Table, number


def main() -> None:
    options = parser(__doc__, limit=3840)
    options.set_defaults(dataset="shapes", split="val")
    args = options.parse_args()
    zoo = Zoo(args.dataset, preset=args.preset)
    players = zoo.speaker("convention", listener="adaptive"), zoo.listener("adaptive")
    longest, rows = args.limit // zoo.dataset.candidate_count, []
    for repetitions in (max(longest // share, 1) for share in (64, 64, 16, 4, 1)):
        game = rules.deal(rules.repeat(zoo.dataset.split(args.split), repetitions, limit=1), 0)
        started = process_time()
        rules.play(*players, zoo.dataset.gallery, game)
        each = 1000 * (process_time() - started) / len(game)
        rows.append([f"{repetitions:,}", f"{len(game):,}", number(each)])
    header = ["Repetitions", "Rounds", "CPU milliseconds per round"]
    print(Table("One game", header, rows[1:]).markdown())  # the first only warms up


if __name__ == "__main__":
    main()
