"""Table 5: utterances against what people said in the target's chain."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pycocoevalcap.bleu.bleu_scorer import BleuScorer
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from refgame_env.support.progress import progress
from refgame_experiments import statistics
from refgame_experiments.analyses.cells import INTERVALS, PAPER, beside_paper, noted, reported
from refgame_experiments.analyses.conditions import Conditions, Gathered
from refgame_experiments.analyses.frames import (
    by_speaker,
    groups,
    shuffled,
)
from refgame_experiments.analyses.words import words_of
from refgame_experiments.render.outputs import Outputs
from refgame_experiments.runs import paper
from refgame_experiments.statistics import POOLED
from refgame_experiments.table import Table

if TYPE_CHECKING:
    from bert_score import BERTScorer

_ORDERS = 4
_METRICS = (*(f"BLEU-{n + 1}" for n in range(_ORDERS)), "ROUGE-L", "CIDEr")
_HEADLINE = ("BLEU-2", "ROUGE-L", "CIDEr")  # those of the paper's section 5.1
METHOD = (
    "The references are all that people said in the round's chain. A speaker's utterance is that "
    f"to one listener, drawn at random for each round. {INTERVALS}"
)
_BERTSCORES = ("Precision", "Recall", "F1")
_BATCH = 256


def table5(given: Conditions) -> Outputs:
    said, note = _generated(given)
    scored = with_scores(said)
    speakers, outputs = by_speaker(scored), Outputs()
    if "baseline" in speakers:
        outputs[""] = generation_table(speakers["baseline"], given.theirs(paper.TABLE_5))
    if set(speakers) != {"baseline"}:
        outputs["speakers"] = speakers_table(scored)
    return noted(outputs, note)


def bertscore(given: Conditions) -> Outputs:
    model = given.options.bertscore_model
    scorer = _load_scorer(model, given.options.device)
    said, note = _generated(given, given.options.sample)
    scored = _with_bertscore(said, scorer)
    theirs = given.theirs(paper.BERTSCORE) if model == paper.BERTSCORE_MODEL else {}
    return noted(_bertscore_table(scored, model, scorer.num_layers, theirs), note)


def with_references(rounds: pd.DataFrame, corpus: pd.DataFrame) -> pd.DataFrame:
    """One row for each speaker, seed and round, with its chain's utterances as `references`."""
    said = shuffled(rounds).drop_duplicates(["speaker", "seed", "round_id"]).sort_index()
    chain = said["round_id"].map(corpus["chain"])
    chains = corpus[corpus["chain"].isin(chain)].groupby("chain")["utterance"].agg(list)
    return said.assign(references=chain.map(chains))


def with_scores(said: pd.DataFrame) -> pd.DataFrame:
    """Adds a column for each metric, whose mean over a speaker's rounds in a seed is its score."""
    scored = []
    for rounds in by_speaker(said).values():
        for seed in groups(rounds, "seed").values():
            texts = [_spaced(text) for text in seed["utterance"]]
            references = [list(map(_spaced, chain)) for chain in seed["references"]]
            pairs = dict(enumerate(references)), {row: [text] for row, text in enumerate(texts)}
            others = (scorer.compute_score(*pairs)[1] for scorer in (Rouge(), Cider()))
            scores = zip(_METRICS, [*_bleu(texts, references), *others], strict=True)
            scored.append(seed.assign(**{name: 100 * column for name, column in scores}))
    return pd.concat(scored)


def generation_table(baseline: pd.DataFrame, theirs: Mapping[str, float]) -> Table:
    rows = [[name, score(baseline, name), reported(theirs, name)] for name in _METRICS]
    title = "Table 5: the baseline's utterances against people's"
    return beside_paper(title, ["Metric", "Score", PAPER], rows, METHOD)


def speakers_table(scored: pd.DataFrame) -> Table:
    rows = [
        [speaker, *(score(said, name) for name in _HEADLINE)]
        for speaker, said in by_speaker(scored).items()
    ]
    return Table(
        "Each speaker's utterances against people's", ["Speaker", *_HEADLINE], rows, METHOD
    )


def score(scored: pd.DataFrame, metric: str) -> str:
    return statistics.mean(scored, metric, POOLED).text()


def _spaced(text: str) -> str:
    return " ".join(words_of(text))


def _bleu(texts: Sequence[str], references: Sequence[list[str]]) -> NDArray[np.float64]:
    """[orders, rounds] the corpus's BLEU, plus each round's first-order influence on it.

    BLEU is no mean over rounds. These values have it as their mean, and give its interval.
    """
    scorer = BleuScorer(n=_ORDERS)
    for text, chain in zip(texts, references, strict=True):
        scorer.cook_append(text, chain)
    bleu, _ = scorer.compute_score(option="closest")
    matched, guessed, length = (
        np.array([counts[name] for counts in scorer.ctest], float)
        for name in ("correct", "guess", "testlen")
    )
    closest = np.array(
        [min(c["reflen"], key=lambda n: (abs(n - c["testlen"]), n)) for c in scorer.ctest], float
    )
    of_log = (_excess(matched) - _excess(guessed)).cumsum(axis=1) / np.arange(1, _ORDERS + 1)
    if 0 < length.sum() < closest.sum():  # the brevity penalty
        of_log += (closest.sum() / length.sum() * (_excess(length) - _excess(closest)))[:, None]
    return (np.array(bleu) * (1 + of_log)).T


def _excess(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far each round is above the mean of all, relative to that mean."""
    mean = counts.mean(axis=0)
    return (counts - mean) / np.where(mean > 0, mean, 1)


def _generated(given: Conditions, limit: int | None = None) -> Gathered:
    """The baseline's utterances and the run's own, in at most `limit` rounds."""
    people = [label for label, name in given.run.speakers.items() if name == "human"]
    rounds, remark = given.with_oracles_marked()[~given.own["speaker"].isin(people)], ""
    if "baseline" not in given.run.speakers and (rounds.empty or not given.obstacle):
        baseline, note = given.gather(["baseline"])
        rounds, remark = pd.concat([baseline, rounds], ignore_index=True), f" Baseline: {note}"
    chosen = shuffled(rounds.drop_duplicates("round_id"))["round_id"].iloc[:limit]
    said = with_references(rounds[rounds["round_id"].isin(chosen)], given.corpus)
    return Gathered(said, given.describe(said) + remark)


def _load_scorer(model: str, device: str) -> "BERTScorer":
    """It reads the layer that the package recommends, or the last of a model unknown to it."""
    # An extra of its own, and slow to import.
    from bert_score import BERTScorer
    from bert_score.utils import model2layers
    from transformers import AutoConfig, AutoTokenizer

    from refgame_agents.pretrained.hub import loading
    from refgame_env.support.devices import resolve_device

    with loading(model):
        # First, as the package itself would offer to run a checkpoint's own code.
        config = AutoConfig.from_pretrained(model, trust_remote_code=False)
        layer = model2layers.get(model) or model2layers.get(model.rpartition("/")[2])
        scorer = BERTScorer(model, layer or config.num_hidden_layers, device=resolve_device(device))
        # The package asks for RoBERTa's leading space in each call, which transformers 5 ignores.
        scorer._tokenizer = AutoTokenizer.from_pretrained(
            model, add_prefix_space=True, trust_remote_code=False
        )
        return scorer


def _with_bertscore(said: pd.DataFrame, scorer: "BERTScorer") -> pd.DataFrame:
    """Adds each metric, at its best over the `references`. An empty utterance scores 0."""
    texts, scores = said["utterance"].tolist(), np.zeros((len(said), len(_BERTSCORES)))
    chains = [[text for text in chain if text.strip()] for chain in said["references"]]
    # By chain, as the package encodes a sentence once per call. It fails on empty ones.
    rows = [row for row, text in enumerate(texts) if text.strip() and chains[row]]
    rows.sort(key=chains.__getitem__)
    with progress("BERTScore", len(rows)) as advance:
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            found = scorer.score([texts[row] for row in batch], [chains[row] for row in batch])
            scores[batch] = 100 * np.column_stack(found)
            advance(len(batch))
    return said.assign(**dict(zip(_BERTSCORES, scores.T, strict=True)))


def _bertscore_table(
    scored: pd.DataFrame, model: str, layer: int, theirs: Mapping[str, float]
) -> Table:
    rows = []
    for speaker, said in by_speaker(scored).items():
        rows.append([speaker, *(score(said, name) for name in _BERTSCORES)])
        if theirs and speaker == "baseline":
            rows.append(["(paper)", *(reported(theirs, name) for name in _BERTSCORES)])
    note = f"With layer {layer} of {model}, without idf or rescaling. {METHOD}"
    return Table("Table 5: BERTScore", ["Speaker", *_BERTSCORES], rows, note)
