"""Sampling for a single round, as `env.step` asks for. `decode` on a `FrozenDecoder` is its twin.

One round's arithmetic takes less time than torch needs to dispatch it, so this uses NumPy.
"""

from functools import cache, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
from torch import Tensor

from refgame_agents.models.decoding import word_noise
from refgame_agents.models.speaker import LstmPlan
from refgame_agents.models.stepwise import DecoderWeights
from refgame_env.game.vocabulary import EOS, PAD, SOS

Vector = NDArray[np.floating]


def is_single_round(plan: LstmPlan) -> bool:
    return len(plan.h0) == 1 and plan.h0.is_cpu and plan.h0.dtype != torch.bfloat16


def decode_single_round(
    weights: DecoderWeights, plan: LstmPlan, keys: NDArray[np.int64], top_p: float, max_tokens: int
) -> Tensor:
    """Tokens [1, T] without EOS. An empty utterance is one PAD."""
    noise = _noise(int(keys[0]), max_tokens)
    # NumPy's threads and torch's would spin against each other, and take ten times as long.
    with _numpys_threads().limit(limits=1):
        return torch.tensor([_words(weights, plan, noise, top_p) or [PAD]])


@lru_cache(maxsize=1)  # steering decodes the same round again and again
def _noise(key: int, max_tokens: int) -> list[list[float]]:
    return word_noise(np.array([key]), np.arange(max_tokens))[:, 0].tolist()


@cache
def _numpys_threads() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _words(
    weights: DecoderWeights, plan: LstmPlan, noise: list[list[float]], top_p: float
) -> list[int]:
    gates_of_word, energy = weights.gates_of_word.numpy(), weights.energy.numpy()
    [recur], (query, query_bias), (to_words, word_bias) = (
        [part.numpy() for part in layer.weights]
        for layer in (weights.recur, weights.query, weights.logits)
    )
    memory = plan.memory.numpy()[~plan.padding.numpy()]
    hidden = cell = plan.h0.numpy()[0]
    from_hidden, from_memory = np.hsplit(to_words, [len(hidden)])
    # Attention's shares sum to 1, so they can mix the memory's logits, which are worked out once.
    memory_logits, biased_memory = memory @ from_memory.T + word_bias, memory + query_bias

    word, words = SOS, []
    for draws in noise:
        gates = (recur @ hidden + gates_of_word[word]).reshape(4, -1)
        enter, keep, _, leave = 0.5 + 0.5 * np.tanh(0.5 * gates)  # the sigmoid
        cell = keep * cell + enter * np.tanh(gates[2])
        hidden = leave * np.tanh(cell)
        logits = from_hidden @ hidden
        if len(memory) == 1:  # a first mention
            logits += memory_logits[0]
        else:
            shares = _weights_of(np.tanh(biased_memory + query @ hidden) @ energy)
            logits += (shares / shares.sum()) @ memory_logits
        if (word := _sample_nucleus(logits, top_p, *draws)) == EOS:
            break
        words.append(word)
    return words


def _sample_nucleus(logits: Vector, top_p: float, first: float, second: float) -> int:
    if top_p == 0:
        return int(logits.argmax())
    weights = _weights_of(logits)
    word, total = _draw(weights, first)
    if top_p == 1 or weights @ (weights > weights[word]) < top_p * total:
        return word
    ordered = np.sort(weights)[::-1]
    least = ordered[_draw(ordered, top_p)[0]]
    return _draw(weights * (weights >= least), second)[0]


def _weights_of(logits: Vector) -> Vector:
    return np.exp(logits - logits[logits.argmax()])


def _draw(weights: Vector, share: float) -> tuple[int, float]:
    """Where `weights` reach a share of their total, and that total."""
    ends = weights.cumsum()
    return int(ends.searchsorted(share * ends[-1])), ends[-1]
