"""A dataset: every round of every split, over one gallery."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.gallery import Gallery
from refgame_env.game.rounds import Rounds
from refgame_env.game.vocabulary import Vocabulary, count_tokens
from refgame_env.support.errors import require_one_of

LEARNING_SPLITS = ("train", "val")
TEST_SPLITS = ("test_seen", "test_unseen")
SPLIT_ALIASES = {"training": "train", "dev": "val", "valid": "val", "validation": "val"}

_LEAST_MAX_TOKENS = 30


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
    def __init__(
        self,
        name: str,
        gallery: Gallery,
        chains: Iterable[Chain],
        source: str,
        notes: Iterable[str] = (),
    ) -> None:
        """`source` changes whenever the chains would."""
        places = [(chain, place) for chain in chains for place in range(len(chain.mentions))]
        mentions = [chain.mentions[place] for chain, place in places]
        domains, domain = np.unique([chain.domain for chain, _ in places], return_inverse=True)
        previous = [chain.mentions[place - 1].utterance if place else "" for chain, place in places]

        self.name = name
        self.gallery = gallery
        self.notes = tuple(notes)
        """Sentences that say what was chosen where the data left a choice."""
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

    @cached_property
    def max_tokens(self) -> int:
        """The longest utterance that a speaker generates, and the width of token observations.

        It fits every utterance of the dataset.
        """
        return max(_LEAST_MAX_TOKENS, max(map(count_tokens, set(self.utterances))))

    def split_name(self, name: str | None = None) -> str:
        """The dataset's own name for a split. None is its first test split.

        `test` means the test split if there is just one, and `dev` and `validation` mean `val`.
        """
        tests = [split for split in TEST_SPLITS if split in self.splits]
        if name is None or (name == "test" and name not in self.splits and len(tests) == 1):
            name = tests[0] if tests else "test"
        if name not in self.splits and SPLIT_ALIASES.get(name) in self.splits:
            return SPLIT_ALIASES[name]
        require_one_of("split", name, self.splits)
        return name

    def split(self, name: str, domain: str | None = None) -> Rounds:
        """A split's rounds as stored. `rules.deal` them before anyone plays."""
        rows = self.round_splits == self.split_name(name)
        if domain is not None:
            require_one_of("domain", domain, self.domains)
            rows &= self.rounds.domain == self.domains.index(domain)
        return self.rounds[rows]
