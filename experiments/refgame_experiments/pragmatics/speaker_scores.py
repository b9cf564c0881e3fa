"""How well each speaker is understood by listeners that never taught it."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd
from msgspec import Struct

from refgame_experiments import statistics
from refgame_experiments.pragmatics.conditions import Condition
from refgame_experiments.pragmatics.config import DA, DS, HELD_OUT
from refgame_experiments.pragmatics.probes import CAPTIONS
from refgame_experiments.statistics import Estimate

_SAMPLES = 4


class Score(Struct):
    """In percent. `condition` is None for the dataset's own captions."""

    speaker: str
    condition: Condition | None
    held_out: Estimate
    held_out_by_seed: dict[int, float]
    da: Estimate | None
    truth: Estimate | None
    in_domain: Estimate | None
    words: float
    samples: list[str]


class Contrast(Struct):
    """The first speaker's percentage less the second's, over the seeds that trained both."""

    first: Condition
    second: Condition
    seeds: int
    held_out: Estimate
    truth: Estimate | None


def scores(
    rounds: pd.DataFrame, conditions: Sequence[Condition], domain: Collection[str]
) -> Iterator[Score]:
    for condition in (None, *conditions):
        name = condition.name if condition else CAPTIONS
        judged = _judged(rounds, name)
        by_da = rounds[(rounds.speaker == name) & (rounds.listener == DA)]
        said = judged.drop_duplicates(["seed", "round_id"])
        words = said.assign(word=said.utterance.str.split()).explode("word").dropna(subset="word")
        words = words.assign(known=words.word.isin(domain))
        yield Score(
            speaker=name,
            condition=condition,
            held_out=statistics.percentage(judged),
            held_out_by_seed=(100 * judged.groupby("seed").correct.mean()).to_dict(),  # type: ignore[arg-type]
            da=statistics.percentage(by_da) if len(by_da) else None,
            truth=statistics.percentage(said, "true") if "true" in said else None,
            in_domain=statistics.percentage(words, "known") if len(words) else None,
            words=len(words) / len(said),
            samples=said[said.seed == said.seed.min()].utterance.head(_SAMPLES).tolist(),
        )


def contrasts(rounds: pd.DataFrame, conditions: Sequence[Condition]) -> Iterator[Contrast]:
    """What each pragmatic term adds to supervision, and the poster's best against its rival."""
    for first in conditions:
        rivals = (None, DA) if first.teacher == DS else (None,)
        for second in (first._replace(teacher=teacher) for teacher in rivals):
            if first == second or second not in conditions:
                continue
            sides = [_judged(rounds, condition.name) for condition in (first, second)]
            seeds = set(sides[0].seed) & set(sides[1].seed)
            one, other = (side[side.seed.isin(seeds)] for side in sides)
            gaps = {
                column: statistics.difference(one, other, column).estimate.in_points()
                for column in ("correct", "true")
                if column in rounds
            }
            yield Contrast(first, second, len(seeds), gaps["correct"], gaps.get("true"))


def _judged(rounds: pd.DataFrame, speaker: str) -> pd.DataFrame:
    own = rounds[rounds.speaker == speaker]
    return own[own.listener.str.startswith(HELD_OUT)]
