"""A listener's scores as probabilities, for the listeners that are built on another."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from refgame_agents.base import Listener
from refgame_agents.listeners.clip import ClipListener
from refgame_agents.listeners.clip_ensemble import COSINES_TO_LOGITS
from refgame_agents.listeners.lay import LayListener
from refgame_env.game.utterances import Scores

_LARGEST_SCORE = 1e9


def log_beliefs(listener: Listener, scores: Scores) -> NDArray[np.float64]:
    """[B, K] log P(candidate). In a round that the listener failed, all candidates are alike.

    Scores are read as logits. Cosines are scaled first, or a sure listener would seem to guess.
    """
    scale = COSINES_TO_LOGITS if isinstance(listener, ClipListener | LayListener) else 1
    logits = scale * np.nan_to_num(scores.values).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
    return log_softmax(logits, axis=1)
