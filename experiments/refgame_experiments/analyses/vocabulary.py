"""Figures 3, 6 and 7: the vocabulary's variety and parts of speech over steps."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import pandas as pd
from textblob.en import lexicon, parser

from refgame_experiments import statistics
from refgame_experiments.analyses import curves
from refgame_experiments.analyses.cells import noted
from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import groups, shuffled
from refgame_experiments.analyses.words import words_of
from refgame_experiments.render.outputs import Outputs, Plot
from refgame_experiments.render.plotting import COLOURS, legend_above, legend_beside, panels
from refgame_experiments.statistics import POOLED, Estimate
from refgame_experiments.table import Table

_FEWEST_SAMPLES = 4
# By the start of the Penn Treebank's tags; the first match counts.
_CLASSES = {
    "Proper noun": ("NNP",),
    "Noun": ("NN",),
    "Verb": ("VB", "MD"),
    "Adjective": ("JJ",),
    "Determiner": ("DT", "PDT", "WDT"),
    "Pronoun": ("PRP", "WP"),
    "Preposition": ("IN", "TO"),
}
_NAMES = (*_CLASSES, "Punctuation", "Other")
_FILLS = ("#000000", *COLOURS[:7], "#CCCCCC")


class Ratio(NamedTuple):
    title: str
    unit: str
    segment: int
    """How many units each equal sample has."""
    digits: int


PER_UTTERANCE = Ratio("Figure 3: type-utterance ratio", "utterance", 50, digits=3)
PER_TOKEN = Ratio("Figure 6: type-token ratio", "token", 500, digits=4)


def figure3(given: Conditions) -> Outputs:
    return noted(variety(given.steps, PER_UTTERANCE), given.studied.note)


def figure6(given: Conditions) -> Outputs:
    return noted(variety(given.steps, PER_TOKEN), given.studied.note)


def figure7(given: Conditions) -> Outputs:
    return noted(parts_of_speech(given.steps), given.studied.note)


def variety(steps: pd.DataFrame, ratio: Ratio) -> Outputs:
    steps, scope = curves.hardest(steps)
    kept = curves.by_step(steps)
    equal = f"Samples of {ratio.segment} {ratio.unit}s"
    columns = {
        "All utterances of a step": curves.curve(kept, partial(_whole, ratio=ratio)),
        equal: curves.curve(kept, partial(_segmental, ratio=ratio)),
    }
    columns = {name: values for name, values in columns.items() if values}
    figure, grid = panels(len(columns), sharex=True)
    for axes, (name, values) in zip(grid, columns.items(), strict=True):
        curves.draw(axes, values, "Speaker")
        axes.set_title(name, fontsize="medium")
        curves.from_zero(axes)
    grid[0].set_ylabel(f"Types per {ratio.unit}")
    legend_above(figure)
    plot = Plot(
        ratio.title,
        figure,
        f"{scope} {curves.SURVIVORS} Over all of them, as the paper measures it, the ratio "
        "rises by itself as they become fewer, so it is also averaged over equal samples, in which "
        f"no round comes twice, for as long as a step fills {_FEWEST_SAMPLES} of them. "
        f"{curves.BANDS}",
    )
    return {"": plot, "values": curves.values_table(plot, kept, columns, ratio.digits)}


@cache
def part_of_speech(word: str) -> str:
    """A word's commonest, whatever its context, since steered utterances have little grammar."""
    if not any(map(str.isalnum, word)):
        return "Punctuation"
    if word not in lexicon and word.title() in lexicon:  # a name, in lower case
        word = word.title()
    [(_, tag)] = parser.find_tags([word])
    return next((name for name, tags in _CLASSES.items() if tag.startswith(tags)), "Other")


def parts_of_speech(steps: pd.DataFrame) -> Outputs:
    shares = {}
    for scope, within in groups(steps, "scope").items():
        try:
            kept = curves.by_step(within)
        except NotApplicable as reason:
            too_few = reason
        else:
            columns = {curves.step_name(n): _shares(kept[n]) for n in curves.landmarks(kept)}
            shares[scope] = pd.DataFrame(columns)
    if not shares:
        raise too_few

    widths = [table.shape[1] + 1 for table in shares.values()]
    size = (0.27 * sum(widths) + 2.5) / len(shares), 3.1
    figure, grid = panels(len(shares), size=size, sharey=True, width_ratios=widths)
    for axes, (scope, table) in zip(grid, shares.items(), strict=True):
        places, bottoms = [-1.5, *range(table.shape[1] - 1)], table.cumsum() - table
        for name, fill in zip(_NAMES, _FILLS, strict=True):
            axes.bar(places, table.loc[name], 0.85, bottoms.loc[name], color=fill, label=name)
        axes.set_xticks(places, table.columns)
        axes.set(xlabel="Adaptation step", ylim=(0, 100))
        axes.set_title(f"{scope} rounds", fontsize="medium")
    grid[0].set_ylabel("Share of tokens (%)")
    legend_beside(figure)

    note = f"Each word has its commonest tag in TextBlob's English lexicon. {curves.SURVIVORS}"
    plot = Plot("Figure 7: parts of speech (% of tokens)", figure, note)
    rows = [
        [scope, step, *(f"{share:.1f}" for share in table[step])]
        for scope, table in shares.items()
        for step in table.columns
    ]
    values = Table(f"{plot.title}, in numbers", ["Rounds", "Step", *_NAMES], rows, note, 2)
    return {"": plot, "values": values}


def _whole(rows: pd.DataFrame, ratio: Ratio) -> Estimate:
    """The mean over seeds. It has no interval, as it depends on the number of rows."""
    seeds = [_types_per_unit(_units(seed, ratio)) for seed in groups(rows, "seed").values()]
    return Estimate(pd.Series(seeds).mean(), math.nan, math.nan)


def _segmental(rows: pd.DataFrame, ratio: Ratio) -> Estimate | None:
    samples = []
    for seed, said in groups(rows, "seed").items():
        units = _units(shuffled(said.sort_values("round_id")).drop_duplicates("round_id"), ratio)
        if len(units) < _FEWEST_SAMPLES * ratio.segment:
            return None
        for end in range(ratio.segment, len(units) + 1, ratio.segment):
            samples.append((seed, end, _types_per_unit(units[end - ratio.segment : end])))
    frame = pd.DataFrame(samples, columns=["seed", "sample", "ratio"])
    return statistics.mean(frame, "ratio", POOLED, ("sample", "seed"))


def _units(rows: pd.DataFrame, ratio: Ratio) -> list[tuple[str, ...]]:
    utterances = [words_of(text) for text in rows["utterance"].tolist()]
    return [(word,) for word in chain(*utterances)] if ratio is PER_TOKEN else utterances


def _types_per_unit(units: Sequence[tuple[str, ...]]) -> float:
    return len(set().union(*units)) / len(units) if units else math.nan


def _shares(said: pd.DataFrame) -> pd.Series:
    words = chain.from_iterable(map(words_of, said["utterance"].tolist()))
    counts = Counter(map(part_of_speech, words))
    return pd.Series({name: 100 * counts[name] / max(counts.total(), 1) for name in _NAMES})
