"""A listener with no network in it. Adaptive speakers learn it from its choices alone:

refgame benchmark --dataset shapes --listener examples/black_box_listener.py:Memory
"""

import numpy as np

from refgame_agents import Listener


class Memory(Listener):
    """Remembers each word of its domain as the mean of the pictures that it was said about."""

    fingerprint = "1"  # lets what speakers learn about this listener be cached

    def __init__(self, kit):
        super().__init__(kit)
        rounds = kit.data("train", domain=kit.audience)
        pictures = kit.gallery.features[rounds.target_image]
        pictures = pictures - pictures.mean(axis=0)
        uses = {}
        for row, text in enumerate(kit.human_utterances(rounds)):
            for word in text.split():
                uses.setdefault(word, []).append(row)
        self.meanings = {word: pictures[rows].mean(axis=0) for word, rows in uses.items()}

    def listen(self, view):
        said = np.zeros((len(view), view.features.shape[2]))
        for row, text in enumerate(view.texts):
            said[row] = sum(self.meanings.get(word, 0) for word in text.split())
        return np.einsum("bkd,bd->bk", view.features, said)
