"""A CLIP-family text encoder made cheap: a vector for each word, whose sum stands for a text's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_env.game.vocabulary import SPECIALS, Vocabulary, count_words
from refgame_env.support.fingerprints import digest

Matrix = NDArray[np.float64]

SENTENCES = 2000
"""How many of the corpus's texts the encoder reads whole, as examples to imitate."""
_RIDGE, _FREEDOM_OF_A_WORD = 2.0, 0.1
_TINY = 1e-12


class WordReader:
    """Fitted by ridge regression on texts alone: it sees no picture and no target.

    A word's vector is a linear map of the encoder's embedding of that word, so any word has one.
    The words of the examples get a correction of their own as well.

    Args:
        encoder: The model to imitate.
        corpus: Texts that give the examples, and how common each word is.
    """

    def __init__(self, encoder: DualEncoder, corpus: Sequence[str]) -> None:
        self.encoder = encoder
        self._counts, self._corpus_size = count_words(corpus), len(corpus)
        # By content, so that an edited corpus keeps most of its examples and their embeddings.
        examples = sorted(set(corpus), key=digest)[:SENTENCES]
        vocabulary = Vocabulary.from_corpus(examples)
        words = vocabulary.words[len(SPECIALS) :]
        bags = np.zeros((len(examples), len(vocabulary)))
        np.add.at(bags, (np.arange(len(examples))[:, None], vocabulary.encode(examples)), 1)
        bags = bags[:, len(SPECIALS) :]

        alone = encoder.words(words).astype(np.float64)
        self._centre = alone.mean(axis=0)
        whitening = _whitening(alone - self._centre)
        sums = bags @ (self._weighted(words, alone) @ whitening)
        scale = 1 / (np.linalg.norm(sums, axis=1).mean() + _TINY)
        whole = encoder.cached_texts(examples, "utterances").astype(np.float64)
        mapping, corrections = _imitate(sums * scale, bags, whole)
        self._mapping = scale * whitening @ mapping
        self._corrections = dict(zip(words, corrections, strict=True))
        self._vectors = dict.fromkeys(SPECIALS, np.zeros_like(self._centre))

    def vectors(self, words: Sequence[str]) -> Matrix:
        """[W, E]. An utterance's sum is about 1 long. Special tokens mean nothing."""
        if new := [word for word in words if word not in self._vectors]:
            alone = self.encoder.words(new).astype(np.float64)
            for word, vector in zip(new, self._weighted(new, alone) @ self._mapping, strict=True):
                self._vectors[word] = vector + self._corrections.get(word, 0)
        return np.stack([self._vectors[word] for word in words])

    def _weighted(self, words: Sequence[str], alone: Matrix) -> Matrix:
        """The rarer a word, the more it says."""
        rarity = np.log([self._corpus_size / (self._counts[word] + 5) for word in words])
        return (alone - self._centre) * rarity.clip(min=0.1)[:, None]


def _whitening(words: Matrix) -> Matrix:
    """[E, E] damps the few directions along which words vary most."""
    variances, directions = np.linalg.eigh(words.T @ words)
    return directions / np.sqrt(1 + variances / (2 * variances.mean() + _TINY)) @ directions.T


def _imitate(sums: Matrix, bags: Matrix, whole: Matrix) -> tuple[Matrix, Matrix]:
    """A map [E, E] and corrections [W, E] such that `sums @ map + bags @ corrections` is near
    the embeddings `whole` [N, E], and the map is near a multiple of the identity."""
    # A sum grows with the text's length, which a unit vector does not.
    wanted = (whole - whole.mean(axis=0)) * np.linalg.norm(sums, axis=1, keepdims=True)
    gain = (sums * wanted).sum() / ((sums**2).sum() + _TINY)
    kernel = sums @ sums.T + _FREEDOM_OF_A_WORD * bags @ bags.T + _RIDGE * np.eye(len(sums))
    dual = np.linalg.solve(kernel, wanted - gain * sums)
    mapping = gain * np.eye(sums.shape[1]) + sums.T @ dual
    corrections = _FREEDOM_OF_A_WORD * bags.T @ dual
    length = np.linalg.norm(sums @ mapping + bags @ corrections, axis=1).mean() + _TINY
    return mapping / length, corrections / length
