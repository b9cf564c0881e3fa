"""A dataset: every round of every split, over one gallery."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.gallery import Gallery
from refgame_env.game.rounds import Rounds
from refgame_env.game.vocabulary import Vocabulary, count_tokens
from refgame_env.support.errors import RefgameError, require_one_of

LEARNING_SPLITS = ("train", "val")
TEST_SPLITS = ("test_seen", "test_unseen")
SPLIT_ALIASES = {"training": "train", "dev": "val", "valid": "val", "validation": "val"}

_LEAST_MAX_TOKENS = 30


class Mention(NamedTuple):
    """One utterance about a target, with the candidates that it was said among.

    Args:
        name: The round's, as a run's files give it.
        utterance: What a person said.
        images: The candidates, as indices into the gallery.
        target: The target's place among them.
    """

    name: str
    utterance: str
    images: Sequence[int]
    target: int


class Chain(NamedTuple):
    """The successive mentions of one target in one dialogue, or a whole recorded game.

    Args:
        split: "train", "val", "test_seen" or "test_unseen".
        domain: The topic of its rounds, which a listener may or may not know.
        mentions: In the order said.
    """

    split: str
    domain: str
    mentions: Sequence[Mention]


class Dataset:
    """Every round of every split. A round's id is its place among the chains' mentions.

    Args:
        name: What tables and errors call the dataset.
        gallery: The pictures that the mentions index.
        chains: The rounds. All have the same number of candidates.
        source: A string that changes whenever the chains would. Cache keys are made from it.
        notes: Sentences that say what was chosen or left out where the data left a choice.
        columns: Further facts to break results down by: for each name, a value for each round.
        human_correct: For each round, whether the person who listened found the target, or the
            share who did if several listened. None or NaN where nobody did.
        repetition: For each round, its repetition, from 1. It makes each chain a recorded game:
            all that was said with one partner, about any target, in the order played.
        game_names: For each of those chains, the name of its game; by default a number. Chains
            that share a name are one game in which partners change.
    """

    default_listener = "domain"
    """The listener that plays unless another is named."""

    def __init__(
        self,
        name: str,
        gallery: Gallery,
        chains: Iterable[Chain],
        source: str,
        notes: Iterable[str] = (),
        *,
        columns: Mapping[str, Sequence[object]] | None = None,
        human_correct: Sequence[float | None] | None = None,
        repetition: Sequence[int] | None = None,
        game_names: Sequence[str] | None = None,
    ) -> None:
        chains = [chain for chain in chains if chain.mentions]
        mentions = [mention for chain in chains for mention in chain.mentions]
        images, target = _candidates(name, mentions, len(gallery))
        chain_of = np.repeat(np.arange(len(chains)), [len(chain.mentions) for chain in chains])
        domains, domain = np.unique([chain.domain for chain in chains], return_inverse=True)
        counts, previous = _earlier_mentions(chains, by_target=repetition is not None)

        self.name = name
        self.gallery = gallery
        self.notes = tuple(notes)
        self._source = source
        self.domains: tuple[str, ...] = tuple(domains.tolist())
        self.splits = tuple(dict.fromkeys(chain.split for chain in chains))
        self.rounds = Rounds(
            ids=np.arange(len(mentions)),
            images=images,
            target=target,
            domain=domain[chain_of],
            mention=np.array(counts),
            previous=np.array(previous, object),
            keys=np.arange(len(mentions)),
        )

        # What no player observes, indexed by `Rounds.ids`.
        self.utterances = np.array([mention.utterance for mention in mentions], object)
        self.round_names = np.array([mention.name for mention in mentions], object)
        self.round_splits: NDArray[np.str_] = np.array([chain.split for chain in chains])[chain_of]
        self.columns: Mapping[str, NDArray[np.object_]] = {
            column: self._per_round(column, list(map(str, values)), object)
            for column, values in (columns or {}).items()
        }
        self.human_correct: NDArray[np.float64] | None = None
        if human_correct is not None:
            self.human_correct = self._per_round("human_correct", human_correct, np.float64)
        self.game_names: tuple[str, ...] = ()
        """The recorded games, which `Rounds.game` indexes."""
        if repetition is not None:
            names = game_names or [str(number + 1) for number in range(len(chains))]
            if len(names) != len(chains):
                raise RefgameError(f"game_names has {len(names)} names for {len(chains)} chains")
            self.game_names = tuple(dict.fromkeys(names))
            index = {game: number for number, game in enumerate(self.game_names)}
            self.rounds = replace(
                self.rounds,
                game=np.array([index[game] for game in names])[chain_of],
                repetition=self._per_round("repetition", repetition, np.int64),
                partner=chain_of if len(index) < len(chains) else None,
            )

    def _per_round(self, name: str, values: Sequence[object], dtype: type) -> NDArray[Any]:
        if len(values) != len(self.rounds):
            raise RefgameError(f"{name} has {len(values)} values for {len(self.rounds)} rounds")
        return np.array(values, dtype)

    def __deepcopy__(self, memo: object) -> "Dataset":
        return self

    @property
    def candidate_count(self) -> int:
        return self.rounds.images.shape[1]

    @cached_property
    def fingerprints(self) -> Mapping[str, str]:
        """What cache keys and a run's record take from the data. It may ask the Hub."""
        found = {
            "rounds": self._source,
            "gallery": self.gallery.fingerprint,
            "pictures": self.gallery.contents,
            "encoder": self.gallery.encoder_revision,
        }
        return {name: value for name, value in found.items() if value}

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

    @cached_property
    def tests_on_new_photos(self) -> bool:
        """Whether most targets of the first test split are photos that training never has as one.

        Pictures count as photos if an encoder makes their features.
        """
        tests = [split for split in TEST_SPLITS if split in self.splits]
        if not (tests and "train" in self.splits and self.gallery.encoder):
            return False
        tested, trained = (self.split(split).target_image for split in (tests[0], "train"))
        return bool(np.isin(tested, trained).mean() < 0.5)

    def split_name(self, name: str | None = None) -> str:
        """The dataset's own name for a split. None is its first test split.

        `test` means the test split if there is just one, and `dev` and `validation` mean `val`.
        """
        tests = [split for split in TEST_SPLITS if split in self.splits]
        if name is None or (name == "test" and name not in self.splits and len(tests) == 1):
            name = tests[0] if tests else "test"
        if name not in self.splits and SPLIT_ALIASES.get(name) in self.splits:
            return SPLIT_ALIASES[name]
        if name in LEARNING_SPLITS and name not in self.splits:
            raise RefgameError(
                f"{self.name} has no {name} rounds, only {' and '.join(self.splits)}; play those, "
                "with agents that need no training, as in --speakers human --listener clip"
            )
        require_one_of("split", name, self.splits)
        return name

    def split(self, name: str, domain: str | None = None) -> Rounds:
        """A split's rounds as stored. `rules.deal` them before anyone plays."""
        rows = self.round_splits == self.split_name(name)
        if domain is not None:
            require_one_of("domain", domain, self.domains)
            rows &= self.rounds.domain == self.domains.index(domain)
        return self.rounds[rows]

    def column(self, name: str) -> NDArray[np.object_]:
        """[N] the text of one of `columns`, indexed by `Rounds.ids`."""
        if not self.columns:
            raise RefgameError(f"the dataset {self.name} has no column {name!r}, nor any other")
        require_one_of("column", name, self.columns)
        return self.columns[name]


def _candidates(
    name: str, mentions: Sequence[Mention], pictures: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rounds' images [N, K] and targets [N]. NumPy would read a negative index in silence."""
    if not mentions:
        raise RefgameError(f"the dataset {name} has no rounds")

    def refuse(is_wrong: Any, rule: str) -> None:
        if np.any(is_wrong):
            raise RefgameError(f"{rule}, unlike in round {mentions[int(np.argmax(is_wrong))].name}")

    count = len(mentions[0].images)
    refuse([len(m.images) != count for m in mentions], f"every round needs {count} candidates")
    refuse([not isinstance(m.utterance, str) for m in mentions], "an utterance must be a string")
    images, target = np.array([m.images for m in mentions]), np.array([m.target for m in mentions])
    if images.dtype.kind not in "iu" or target.dtype.kind not in "iu":
        raise RefgameError("a mention's images and target must be integers")
    is_outside = (images < 0) | (images >= pictures)
    refuse(is_outside.any(axis=1), f"images must be gallery indices from 0 to {pictures - 1}")
    refuse((target < 0) | (target >= count), f"a target must be a place from 0 to {count - 1}")
    return images.astype(np.int64), target.astype(np.int64)


def _earlier_mentions(chains: Sequence[Chain], by_target: bool) -> tuple[list[int], list[str]]:
    """Each mention's number within its chain, from 1, and the utterance before it."""
    counts, previous = [], []
    for chain in chains:
        latest: dict[int, tuple[int, str]] = {}
        for mention in chain.mentions:
            about = mention.images[mention.target] if by_target else 0
            count, text = latest.get(about, (0, ""))
            latest[about] = count + 1, mention.utterance
            counts.append(count + 1)
            previous.append(text)
    return counts, previous
