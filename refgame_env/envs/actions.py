"""Checking actions. `tables` is a vector environment's size, or None for a single action."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.dataset import Dataset
from refgame_env.game.utterances import Utterances
from refgame_env.rules import as_utterances
from refgame_env.support.errors import RefgameError, brief


class SaidTokens(Utterances):
    """A single action of token ids, which are kept so that the text need not be encoded again."""

    ids: list[int]


def parse_utterances(action: Any, dataset: Dataset, tables: int | None) -> Utterances:
    """A string or at most `max_tokens` token ids; in a batch, one or the other for every table."""
    if tables is None:
        if isinstance(action, str):
            return Utterances([action])
    elif _is_text(action):
        return as_utterances(action, tables, "the speaker's action must be")

    batch, width = () if tables is None else (tables,), dataset.max_tokens
    tokens = _integers(action)
    if tokens is None or not tokens.ndim or tokens.shape[:-1] != batch or tokens.shape[-1] > width:
        wanted = "a string or" if tables is None else f"{tables} strings or {tables} rows of"
        raise RefgameError(
            f"the speaker's action must be {wanted} at most {width} token ids, not {brief(action)}"
        )
    _require_below(len(dataset.vocabulary), tokens, "a token id")
    if batch:
        return Utterances.from_tokens(tokens, dataset.vocabulary)
    said = cast("SaidTokens", SaidTokens.from_tokens(tokens[None], dataset.vocabulary))
    said.ids = tokens.tolist()
    return said


def parse_choices(
    action: Any, dataset: Dataset, tables: int | None, what: str = "the listener's action"
) -> NDArray[np.int64]:
    """[B] places among the candidates."""
    if tables is None and type(action) in (int, np.int64) and 0 <= action < dataset.candidate_count:
        return np.array([action])  # the usual case, which needs no array to be checked
    choices = _integers(action)
    if choices is None or choices.shape not in ([(), (1,)] if tables is None else [(tables,)]):
        wanted = "an integer" if tables is None else f"{tables} integers, one per round"
        raise RefgameError(f"{what} must be {wanted}, not {brief(action)}")
    choices = choices.ravel()
    _require_below(dataset.candidate_count, choices, "a choice")
    return choices


def _is_text(batch: Any) -> bool:
    if isinstance(batch, list | tuple) or (isinstance(batch, np.ndarray) and batch.ndim == 1):
        return len(batch) > 0 and isinstance(batch[0], str)
    return isinstance(batch, Utterances)


def _integers(action: Any) -> NDArray[np.int64] | None:
    """A copy, since callers reuse their buffers; or None if these are not integers."""
    try:
        array = np.asarray(action)
    except (TypeError, ValueError, RuntimeError):  # ragged rows, or a tensor NumPy cannot read
        return None
    return array.astype(np.int64) if array.dtype.kind in "iu" or not array.size else None


def _require_below(limit: int, values: NDArray[np.int64], what: str) -> None:
    outside = values.view(np.uint64) >= limit  # read as unsigned, a negative number is huge
    if np.count_nonzero(outside):
        raise RefgameError(f"{what} must be from 0 to {limit - 1}, not {values[outside][0]}")
