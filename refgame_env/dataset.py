"""A dataset: every round of every split, over one gallery."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refgame_env.errors import require_one_of
from refgame_env.gallery import Gallery
from refgame_env.rounds import Rounds
from refgame_env.vocabulary import Vocabulary

LEARNING_SPLITS = ("train", "val")


class Mention(NamedTuple):
    """One utterance about a target, with the candidates that it was said among."""

    name: str
    utterance: str
    images: Sequence[int]
    target: int


class Chain(NamedTuple):
    """The successive mentions of one target in one dialogue."""

    split: str
    domain: str
    mentions: Sequence[Mention]


class Dataset:
    max_tokens = 30
    """The longest utterance that a speaker generates, and the width of token observations."""

    def __init__(self, name: str, gallery: Gallery, chains: Iterable[Chain], source: str) -> None:
        """`source` changes whenever the chains would."""
        places = [(chain, place) for chain in chains for place in range(len(chain.mentions))]
        mentions = [chain.mentions[place] for chain, place in places]
        domains, domain = np.unique([chain.domain for chain, _ in places], return_inverse=True)
        previous = [chain.mentions[place - 1].utterance if place else "" for chain, place in places]

        self.name = name
        self.gallery = gallery
        self.fingerprints: Mapping[str, str] = {"rounds": source, "gallery": gallery.fingerprint}
        self.domains: tuple[str, ...] = tuple(domains.tolist())
        self.splits = tuple(dict.fromkeys(chain.split for chain, _ in places))
        self.rounds = Rounds(
            ids=np.arange(len(places)),
            images=np.array([mention.images for mention in mentions]),
            target=np.array([mention.target for mention in mentions]),
            domain=domain,
            mention=np.array([place + 1 for _, place in places]),
            previous=np.array(previous, object),
            keys=np.arange(len(places)),
        )
        # Columns that no player observes, indexed by `Rounds.ids`.
        self.utterances = np.array([mention.utterance for mention in mentions], object)
        self.round_names = np.array([mention.name for mention in mentions], object)
        self.round_splits: NDArray[np.str_] = np.array([chain.split for chain, _ in places])

    def __deepcopy__(self, memo: object) -> "Dataset":
        return self

    @property
    def candidate_count(self) -> int:
        return self.rounds.images.shape[1]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The words of the training split."""
        return Vocabulary.from_corpus(self.utterances[self.round_splits == "train"])

    def split(self, name: str, domain: str | None = None) -> Rounds:
        """A split's rounds as stored. `rules.deal` them before anyone plays."""
        require_one_of("split", name, self.splits)
        rows = self.round_splits == name
        if domain is not None:
            require_one_of("domain", domain, self.domains)
            rows &= self.rounds.domain == self.domains.index(domain)
        return self.rounds[rows]
