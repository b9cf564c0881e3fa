"""Checking actions. `num_envs` is a vector environment's size, or None for a single action."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.dataset import Dataset
from refgame_env.game.players import as_utterances
from refgame_env.game.utterances import NO_CHOICE, Utterances
from refgame_env.support.errors import RefgameError, brief

_INTEGERS = int, np.int64


def parse_utterances(action: Any, dataset: Dataset, num_envs: int | None) -> Utterances:
    """A string or at most `max_tokens` token ids; in a batch, one or the other for every round."""
    if num_envs is None:
        if isinstance(action, str):
            return as_utterances([action], 1, "the speaker's action must be")
    elif _is_text(action):
        return as_utterances(action, num_envs, "the speaker's action must be")

    batch, width = () if num_envs is None else (num_envs,), dataset.max_tokens
    tokens = _integers(action)
    if tokens is None or not tokens.ndim or tokens.shape[:-1] != batch or tokens.shape[-1] > width:
        wanted = "a string or" if num_envs is None else f"{num_envs} strings or {num_envs} rows of"
        raise RefgameError(
            f"the speaker's action must be {wanted} at most {width} token ids, not {brief(action)}"
        )
    _require_below(len(dataset.vocabulary), tokens, "a token id")
    return Utterances.from_tokens(tokens if batch else tokens[None], dataset.vocabulary)


def parse_choices(
    action: Any,
    dataset: Dataset,
    num_envs: int | None,
    what: str = "the listener's action",
    may_fail: bool = False,
) -> NDArray[np.int64]:
    """[B] places among the candidates, or NO_CHOICE if the listener `may_fail`."""
    count = dataset.candidate_count
    if num_envs is None and type(action) in _INTEGERS and 0 <= (place := int(action)) < count:
        return _one_choice(place)  # the usual case, which needs no array to be checked
    choices = _integers(action)
    if choices is None or choices.shape not in ([(), (1,)] if num_envs is None else [(num_envs,)]):
        wanted = "an integer" if num_envs is None else f"{num_envs} integers, one per round"
        raise RefgameError(f"{what} must be {wanted}, not {brief(action)}")
    choices = choices.ravel()
    _require_below(count, choices[choices != NO_CHOICE] if may_fail else choices, "a choice")
    return choices


@cache
def _one_choice(place: int) -> NDArray[np.int64]:
    choices = np.array([place])
    choices.flags.writeable = False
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
    unsigned = values.view(np.uint64)  # in which a negative number is huge
    if values.size and unsigned.item(worst := unsigned.argmax()) >= limit:
        raise RefgameError(f"{what} must be from 0 to {limit - 1}, not {values.item(worst)}")
