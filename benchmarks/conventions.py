"""Whether `convention` forms conventions, or is merely brief: its games beside its controls."""

from collections.abc import Callable

import pandas as pd
from common import parser

from refgame_agents import Zoo
from refgame_env import Rounds, Utterances, rules
from refgame_env.game.players import Recorded
from refgame_experiments import statistics
from refgame_experiments.benchmark import choose_rounds
from refgame_experiments.config import Benchmark
from refgame_experiments.runs.messages import measure_messages
from refgame_experiments.runs.records import to_frame, to_records
from refgame_experiments.table import Table, number

REPETITIONS, SWAP_AFTER = 6, 3
OURS = "convention"
UNCHANGED, NO_LEARNING = "The first message, never changed", "With a listener that never learns"
_PICTURE = ["seed", "game", "picture"]


def play_controls(zoo: Zoo, games: Rounds) -> dict[str, pd.DataFrame]:
    """A frame of rounds for each condition, all in the same order."""
    speaker = zoo.speaker(OURS, listener="adaptive")
    adaptive = zoo.listener("adaptive")

    def play(who: rules.Speaks, rounds: Rounds = games, is_fresh: bool = False) -> pd.DataFrame:
        # With no history to go by, `adaptive` is its base.
        listener = adaptive.base if is_fresh else adaptive
        played = rules.play(who, listener, zoo.dataset.gallery, rounds)
        return measure_messages(to_frame(to_records(zoo.dataset, zoo.seed, OURS, "", played)))

    ours = play(speaker)
    messages = ours.groupby(_PICTURE, observed=True)["utterance"]
    first, last = messages.transform("first"), messages.transform("last")

    def saying(texts: pd.Series | list[str]) -> Recorded:
        return Recorded(games, Utterances(list(texts)))

    def cut(keep: Callable[[list[str], int], list[str]]) -> Recorded:
        lengths = ours["words"].astype(int)
        return saying([" ".join(keep(t.split(), n)) for t, n in zip(first, lengths, strict=True)])

    return {
        OURS: ours,
        "The same messages, each to a fresh listener": play(
            saying(ours["utterance"]), is_fresh=True
        ),
        f"A new partner after repetition {SWAP_AFTER}": play(
            speaker, rules.swap_partner(games, SWAP_AFTER)
        ),
        "The first message, cut to its first words": play(cut(lambda words, n: words[:n])),
        "The first message, cut to its last words": play(cut(lambda words, n: words[-n:])),
        "The last message, from the start": play(saying(last)),
        UNCHANGED: play(saying(first)),
        NO_LEARNING: play(speaker, is_fresh=True),
    }


def by_repetition(conditions: dict[str, pd.DataFrame]) -> list[Table]:
    ours = conditions[OURS]
    repetitions = sorted(ours["repetition"].unique())
    accuracy, words = [], []
    for name, own in conditions.items():
        means = own.groupby("repetition")[["correct", "words"]].mean()
        gaps = [
            _gap(own[rows], ours[rows], "correct") if name != OURS else "-"
            for rows in (ours["repetition"] > 0, ours["repetition"] == repetitions[-1])
        ]
        overall = statistics.percentage(own, cells=statistics.POOLED).text()
        accuracy.append([name, *(number(100 * m) for m in means["correct"]), overall, *gaps])
        words.append([name, *map(number, means["words"])])
    header = ["Condition", *map(str, repetitions)]
    note = f"{ours['game'].nunique()} games. Each round weighs the same. Intervals resample games."
    return [
        Table("Accuracy (%)", [*header, "All", "Gap in all", "Gap in the last"], accuracy, note),
        Table("Words", header, words),
    ]


def repairs(conditions: dict[str, pd.DataFrame]) -> Table:
    """What follows the first message about a picture, by whether it was understood."""
    rows = []
    for listener, name in ("adaptive", OURS), ("never learns", NO_LEARNING):
        own = conditions[name]
        before = own.groupby(_PICTURE, observed=True)[["correct", "words"]].transform("first")
        # A listener that never learns makes the same choice on hearing the same again.
        control = (before if name == NO_LEARNING else conditions[UNCHANGED])["correct"]
        for outcome, was_correct in ("a success", True), ("a miss", False):
            after = (own["mention"] == 2) & (before["correct"] == was_correct)
            if after.any():
                figures = before["words"], own["words"], own["novelty"], 100 * own["correct"]
                means = [number(column[after].mean()) for column in (*figures, 100 * control)]
                rows.append([listener, outcome, str(after.sum()), *means])
    header = ["Listener", "After", "Rounds", "Words before", "Words", "Novelty (%)", "Accuracy"]
    return Table("The second message", [*header, "If it repeats itself"], rows, text_columns=2)


def _gap(first: pd.DataFrame, second: pd.DataFrame, column: str) -> str:
    gap = statistics.difference(first, second, column, statistics.POOLED)
    return gap.estimate.in_points().text(sign="+")


def main() -> None:
    options = parser(__doc__, limit=10**6)
    options.set_defaults(dataset="photobook-novel", split=None)
    args, seeds = options.parse_args(), []
    for seed in range(args.seeds):
        zoo = Zoo(args.dataset, seed, args.preset)
        repetitions = None if zoo.dataset.game_names else REPETITIONS
        config = Benchmark(split=args.split, limit=args.limit, repetitions=repetitions)
        seeds.append(play_controls(zoo, rules.deal(choose_rounds(zoo.dataset, config), seed)))
    conditions = {name: pd.concat([s[name] for s in seeds], ignore_index=True) for name in seeds[0]}
    for table in *by_repetition(conditions), repairs(conditions):
        print(table.markdown())


if __name__ == "__main__":
    main()
