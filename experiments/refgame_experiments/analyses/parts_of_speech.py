"""Figure 7: parts of speech over steps, by TextBlob's lexicon."""

from collections import Counter
from functools import cache
from itertools import chain

import pandas as pd
from textblob.en import lexicon, parser

from refgame_experiments.analyses import curves
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import groups
from refgame_experiments.analyses.words import words_of
from refgame_experiments.render.outputs import Outputs, Plot
from refgame_experiments.render.plotting import COLOURS, legend_beside, panels
from refgame_experiments.table import Table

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


def _shares(said: pd.DataFrame) -> pd.Series:
    words = chain.from_iterable(map(words_of, said["utterance"].tolist()))
    counts = Counter(map(part_of_speech, words))
    return pd.Series({name: 100 * counts[name] / max(counts.total(), 1) for name in _NAMES})
