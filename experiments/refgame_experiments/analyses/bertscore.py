"""Table 5's BERTScore, by its authors' package."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from bert_score import BERTScorer
from bert_score.utils import model2layers
from transformers import AutoConfig, AutoTokenizer

from refgame_agents.pretrained.hub import loading
from refgame_env.support.devices import resolve_device
from refgame_env.support.progress import progress
from refgame_experiments.analyses.cells import reported
from refgame_experiments.analyses.frames import by_speaker
from refgame_experiments.analyses.generation import METHOD, score
from refgame_experiments.table import Table

_METRICS = ("Precision", "Recall", "F1")
_BATCH = 256


def load_scorer(model: str, device: str) -> BERTScorer:
    """It reads the layer that the package recommends, or the last of a model unknown to it."""
    with loading(model):
        layer = model2layers.get(model) or model2layers.get(model.rpartition("/")[2])
        layer = layer or AutoConfig.from_pretrained(model).num_hidden_layers
        scorer = BERTScorer(model, layer, device=resolve_device(device))
        # The package asks for RoBERTa's leading space in each call, which transformers 5 ignores.
        scorer._tokenizer = AutoTokenizer.from_pretrained(model, add_prefix_space=True)
        return scorer


def with_bertscore(said: pd.DataFrame, scorer: BERTScorer) -> pd.DataFrame:
    """Adds each metric, at its best over the `references`. An empty utterance scores 0."""
    texts, scores = said["utterance"].tolist(), np.zeros((len(said), len(_METRICS)))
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
    return said.assign(**dict(zip(_METRICS, scores.T, strict=True)))


def bertscore_table(
    scored: pd.DataFrame, model: str, layer: int, theirs: Mapping[str, float]
) -> Table:
    rows = []
    for speaker, said in by_speaker(scored).items():
        rows.append([speaker, *(score(said, name) for name in _METRICS)])
        if theirs and speaker == "baseline":
            rows.append(["(paper)", *(reported(theirs, name) for name in _METRICS)])
    note = f"With layer {layer} of {model}, without idf or rescaling. {METHOD}"
    return Table("Table 5: BERTScore", ["Speaker", *_METRICS], rows, note)
