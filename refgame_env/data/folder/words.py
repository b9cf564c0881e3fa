"""A folder's vocabulary, which is bounded because a speaker's time grows with captions x words."""

from collections.abc import Sequence

import numpy as np

from refgame_env.data.folder.preferences import FILE
from refgame_env.game.vocabulary import SPECIALS, Vocabulary
from refgame_env.support.cache import Arrays, cached
from refgame_env.support.fingerprints import code_digest, digest


def choose_words(texts: Sequence[str], source: str, most: int, notes: list[str]) -> Vocabulary:
    """The commonest words of the training texts. `source` changes whenever those would."""

    def build() -> Arrays:
        words = Vocabulary.from_corpus(texts).words[len(SPECIALS) :]
        return {"words": np.frombuffer("\0".join(words).encode(), np.uint8)}

    stored = cached("words", digest(source, code_digest(__name__)), build)["words"]
    words = list(filter(None, stored.tobytes().decode().split("\0")))
    if len(words) > most:
        notes.append(
            f"The networks know the {most:,} commonest of train's {len(words):,} words, and read "
            f"the others as <unk>. Utterances stay whole. To change that, set words in {FILE}."
        )
    return Vocabulary(words[:most])
