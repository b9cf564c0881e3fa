"""From a run's records and verdicts to each speaker's drift."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby, pairwise
from statistics import fmean
from typing import Any

from refgame_env.data.dataset import Dataset
from refgame_env.game.vocabulary import UNK
from refgame_experiments.drift.judging import Verdict
from refgame_experiments.runs.records import Record
from refgame_experiments.runs.summary import figure_of

Judged = tuple[Record, Verdict]


def measure_drift(
    dataset: Dataset, records: Iterable[Record], verdicts: Iterable[Verdict]
) -> dict[str, dict[str, Any]]:
    """For each speaker, a figure for each measure. `records` are all of a run's, in order."""
    by_line = {verdict.line: verdict for verdict in verdicts}
    judged = ((record, by_line[line]) for line, record in enumerate(records) if line in by_line)
    ruler = _Ruler(dataset)
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for (_, speaker), match in groupby(judged, lambda pair: (pair[0].seed, pair[0].speaker)):
        for measure, value in ruler.measure(list(match)).items():
            values[speaker][measure] += [] if value is None else [value]
    return {
        speaker: {measure: figure_of(seeds) for measure, seeds in measures.items()}
        for speaker, measures in values.items()
    }


class _Ruler:
    def __init__(self, dataset: Dataset) -> None:
        self._words = cache(lambda text: tuple(dataset.vocabulary.encode_one(text)))
        self._training = set(map(self._words, dataset.utterances[dataset.split("train").ids]))

    def measure(self, match: Sequence[Judged]) -> dict[str, float | None]:
        said = [self._words(record.utterance) for record, _ in match]
        length = sum(map(len, said))
        sampled = [v.clip_choice == r.target for r, v in match if v.clip_choice is not None]
        # By listener, or a speaker that says the same to each would seem to repeat itself.
        bigrams: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for (record, _), words in zip(match, said, strict=True):
            bigrams[record.listener] += pairwise(words)
        distinct = sum(len(set(pairs)) for pairs in bigrams.values())
        return {
            "bystander": _percent(
                sum(v.bystander_choice == r.target for r, v in match), len(match)
            ),
            "clip": _percent(sum(sampled), len(sampled)),
            "perplexity": math.exp(-sum(v.log_prob for _, v in match) / (length + len(said))),
            "length": fmean(map(len, said)),
            "distinct_bigrams": _percent(distinct, sum(map(len, bigrams.values()))),
            "copied": _percent(sum(words in self._training for words in said), len(said)),
            "repeated": _percent(length - sum(len(set(words)) for words in said), length),
            "unknown": _percent(sum(words.count(UNK) for words in said), length),
        }


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
