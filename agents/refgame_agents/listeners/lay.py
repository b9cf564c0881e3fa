"""A listener that sees well and lacks words."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refgame_agents.base import Listener, require_pictures
from refgame_agents.kit import Kit
from refgame_agents.loading.catalog import DEFAULT_CLIP
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_agents.pretrained.hub import ModelName
from refgame_agents.settings import Size
from refgame_env.data.gallery import Gallery
from refgame_env.game.randomness import derive_seed, uniform
from refgame_env.game.views import ListenerView
from refgame_env.game.vocabulary import SPECIALS, count_words, tokenize
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import digest

WORDS = 100
MAX_CHARACTERS = 10_000_000

_DEFAULT_MODEL = ModelName(DEFAULT_CLIP)


class WordList:
    """The words of a file, which is read once, at the start of a run.

    Args:
        path: A UTF-8 file with words between line breaks, spaces or punctuation. A line that
            starts with `#` is a comment.
    """

    def __init__(self, path: str | Path) -> None:
        try:
            with Path(path).expanduser().open(encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
        except (OSError, TypeError, UnicodeError) as error:
            raise RefgameError(f"a vocabulary must be a file in UTF-8 ({error})") from None
        if "\0" in text:
            raise RefgameError(f"a vocabulary must be a file in UTF-8, and {path} is not")
        if len(text) > MAX_CHARACTERS:
            raise RefgameError(f"a vocabulary may have {MAX_CHARACTERS:,} characters")
        lines = [line for line in map(str.strip, text.splitlines()) if line[:1] not in ("", "#")]
        with_numbers = sum(any(map(str.isdigit, line)) for line in lines)
        if with_numbers > max(len(lines) / 2, 1):
            raise RefgameError(f"{path} looks like a table of numbers; keep only its words")
        self.words = frozenset(filter(_is_word, count_words(lines)))
        if not self.words:
            raise RefgameError(f"the vocabulary {path} has no words")

    def __repr__(self) -> str:
        """By its words, since it goes into cache keys."""
        return f"WordList({digest(sorted(self.words))})"


class LayListener(Listener):
    """Sees well, through a pretrained model, but knows only a few words and ignores the rest.

    A picture's score is the sum of how well each known word fits it.

    Args:
        kit: Gives the domain and the seed.
        words: How many words it knows, by default 100. They are drawn from its domain's training
            utterances, each with a chance in proportion to its count.
        vocabulary: A file of the words that it knows, in place of that draw.
        model: The CLIP-family model that it sees through.
    """

    depends_on_seed = True
    file_options = ("vocabulary",)

    def __init__(
        self,
        kit: Kit,
        words: Size | None = None,
        vocabulary: WordList | None = None,
        model: ModelName = _DEFAULT_MODEL,
    ) -> None:
        super().__init__(kit)
        self.known = vocabulary.words if vocabulary else _draw_words(kit, words or WORDS)
        self.encoder = DualEncoder(model, kit.workbench.device, kit.workbench.trains_in_bfloat16)
        self._meanings: dict[str, NDArray[np.float32]] = {}

    @staticmethod
    def check_pairing(options: Mapping[str, Any], gallery: Gallery, has_domain: bool) -> None:
        require_pictures("lay", gallery)
        if options.get("words") and options.get("vocabulary"):
            raise RefgameError("lay takes words or vocabulary, not both")

    def listen(self, view: ListenerView) -> NDArray[np.float32]:
        understood = [
            [word for chunk in text.split() for word in tokenize(chunk) if word in self.known]
            for text in view.texts
        ]
        if new := sorted(set().union(*understood) - self._meanings.keys()):
            self._meanings.update(zip(new, self.encoder.words(new) - self._centre, strict=True))
        nothing = np.zeros_like(self._pictures[0])
        meanings = [sum((self._meanings[word] for word in words), nothing) for words in understood]
        return np.einsum("bkd,bd->bk", self._pictures[view.images], meanings)

    @cached_property
    def _pictures(self) -> NDArray[np.float32]:
        return self.encoder.pictures(self.kit.gallery)

    @cached_property
    def _centre(self) -> NDArray[np.float32]:
        return self.encoder.word_centre(self.kit.vocabulary)


def _draw_words(kit: Kit, count: int) -> frozenset[str]:
    """Without replacement. A seed's larger vocabularies contain its smaller ones."""
    counts = count_words(kit.human_utterances(kit.data("train", kit.audience)))
    words = sorted(filter(_is_word, counts))
    keys = np.array([derive_seed(kit.seed, "lay", str(kit.audience), word) for word in words])
    # Each word arrives after a random wait, the sooner the commoner it is.
    waits = -np.log1p(-uniform(keys, "wait")) / [counts[word] for word in words]
    return frozenset(words[index] for index in waits.argsort()[:count])


def _is_word(token: str) -> bool:
    return any(map(str.isalnum, token)) and token not in SPECIALS
