"""Every figure of a run, from its saved rounds."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from refgame_env.data.shapeworld import referents
from refgame_experiments.pragmatics.conditions import Condition
from refgame_experiments.pragmatics.speaker_scores import Contrast, Score, contrasts, scores
from refgame_experiments.pragmatics.uncertainty import Hearing, hearings, uncertainty_columns
from refgame_experiments.runs.records import Record, to_frame


class Summary(Struct):
    listeners: list[Hearing]
    speakers: list[Score]
    contrasts: list[Contrast]


def summarize(
    saved: Iterable[Record],
    teachers: Sequence[str],
    conditions: Sequence[Condition],
    domain: Collection[str],
    generated: bool,
) -> Summary:
    """Only `generated` pictures come with what is true of them."""
    records = list(saved)
    rounds = to_frame(records).assign(**uncertainty_columns([r.scores for r in records]))
    if generated:
        rounds["true"] = [referents(r.utterance, r.candidates) == [r.target] for r in records]
    return Summary(
        list(hearings(rounds, teachers)),
        list(scores(rounds, conditions, domain)),
        list(contrasts(rounds, conditions)),
    )
