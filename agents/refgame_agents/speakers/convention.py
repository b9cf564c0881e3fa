"""The speaker that forms conventions with its partner."""

from dataclasses import replace
from itertools import islice
from typing import Annotated

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import NDArray
from scipy.special import logsumexp

from refgame_agents.base import Speaker
from refgame_agents.guidance.decoding import GuidedDecoding
from refgame_agents.guidance.search import Search, search
from refgame_agents.kit import SpeakerKit
from refgame_agents.settings import Size
from refgame_env.game.views import Exchange, History, SpeakerView
from refgame_env.game.vocabulary import SPECIALS

_SENSE, _WORD_BONUS, _RAMP = 12, 1, 2
"""Of the search for a first message, which is guided only by what anyone would understand."""
_FAMILIARITY = 3
"""In logits, what a word says for a picture if it was in the last message about that picture."""
_FEWEST_ADDED, _MOST_ADDED = 2, 5
"""Words in the phrase that it adds after a miss."""
_FAILED_WORD_WEIGHT = 20
_MENTIONS_RECALLED = 4


class ConventionSpeaker(Speaker):
    """Ours: shortens what has worked with this partner, and repairs what has not.

    It first describes a picture so that anyone would find it. After a success it drops the words
    that do least to tell the target from the other candidates, given what it has called those.
    After a miss it adds a phrase that tells the target from the picture that was chosen. All that
    it knows of its partner is in the game's history, and it never rules a candidate out.

    Args:
        kit: Gives the language model.
        longest: The most words in a first message.
        shortest: It shortens no message below this many words.
        keep: The share of a message's words that it keeps after a success.
    """

    ignores_audience = reads_history = True

    def __init__(
        self,
        kit: SpeakerKit,
        longest: Size = 10,
        shortest: Size = 1,
        keep: Annotated[float, Meta(gt=0, le=1)] = 0.7,
    ) -> None:
        super().__init__(kit)
        self.longest, self.shortest, self.keep = longest, shortest, keep
        self.decoding = GuidedDecoding(kit, _SENSE)
        self.model, self.lexicon = self.decoding.model, self.decoding.sense.lexicon
        most = min(longest, self.decoding.search.max_words)
        # People's first messages are their longest.
        self.decoding.search = self.decoding.search._replace(
            min_words=max(1, most * 2 // 3), max_words=most, word_bonus=_WORD_BONUS, ramp=_RAMP
        )

    def speak(self, view: SpeakerView) -> list[str]:
        texts, new = [""] * len(view), []
        for row, target in enumerate(view.rounds.target_image.tolist()):
            history = view.history[row]
            earlier = _latest_about(history, target)
            words = self._words(earlier[0].utterance) if earlier else []
            if not words:
                new.append(row)
            elif earlier[0].correct:
                length = max(self.shortest, int(self.keep * len(words)))
                texts[row] = self._shorten(view[row], words, length)
            else:
                kept = self._shorten(view[row], words, self.longest)
                texts[row] = f"{kept}, {self._contrast(view[row], earlier)}"
        if new:
            for row, text in zip(new, self.decoding.say(view[np.array(new)]), strict=True):
                texts[row] = _plain(text)
        return texts

    def _shorten(self, view: SpeakerView, words: list[int], length: int) -> str:
        """Drop one word at a time: the one without which the target has the best odds."""
        if len(words) > length:
            evidence, target = self._evidence(view, words), view.target[0]
            while len(words) > length:
                without = evidence.sum(axis=0) - evidence
                odds = without[:, target] - logsumexp(np.delete(without, target, axis=1), axis=1)
                dropped = int(odds.argmax())
                words = np.delete(words, dropped).tolist()
                evidence = np.delete(evidence, dropped, axis=0)
        return self.model.vocabulary.say(words)[0]

    def _evidence(self, view: SpeakerView, words: list[int]) -> NDArray[np.float64]:
        """[T, K] what each word says for each candidate: to anyone, and from its use so far."""
        lexicon, history, images = self.lexicon, view.history[0], view.images[0].tolist()
        weights = lexicon.weights[words] / lexicon.weights[words].amax(dim=0)
        fits = torch.einsum("tmw,kmw->tkm", lexicon.words[words], lexicon.pictures[images])
        names = [self._words(history.last_mention(image)[1]) for image in images]
        is_used = fits.new_tensor([[word in name for name in names] for word in words])
        evidence = weights[:, None] * (fits + _FAMILIARITY * is_used[..., None])
        return evidence.mean(dim=2).cpu().double().numpy()

    def _contrast(self, view: SpeakerView, earlier: list[Exchange]) -> str:
        """A phrase for the target and against the last choice, in other words than have failed."""
        last = earlier[0]
        weights, meanings = self.lexicon.weights.clone(), self.lexicon.words.clone()
        failed = self._words(" ".join(e.utterance for e in earlier if not e.correct))
        # A heavy word with no meaning would dilute the others, so the search avoids these.
        weights[failed] *= _FAILED_WORD_WEIGHT
        meanings[failed] = 0
        lexicon = self.lexicon._replace(weights=weights, words=meanings)
        anyone = self.decoding.sense._replace(lexicon=lexicon)
        if last.choice is not None:  # it stands in for every distractor
            images = np.full_like(view.images, last.images[last.choice])
            images[0, view.target] = last.target_image
            view = SpeakerView(view.gallery, replace(view.rounds, images=images))
        most = min(_MOST_ADDED, self.decoding.search.max_words)
        settings = Search(self.decoding.search.beams, min(_FEWEST_ADDED, most), most)
        return _plain(self.model.texts(search(self.model, view, [anyone], settings))[0])

    def _words(self, text: str) -> list[int]:
        """The tokens of a text's words that the lexicon has, each once, with no punctuation."""
        vocabulary = self.model.vocabulary
        return [
            token
            for token in dict.fromkeys(vocabulary.encode_one(text))
            if len(SPECIALS) <= token < len(self.lexicon.weights)
            and _is_word(vocabulary.words[token])
        ]


def _plain(text: str) -> str:
    """Without the punctuation that stands alone, which would count as words."""
    return " ".join(filter(_is_word, text.split())) or text


def _is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def _latest_about(history: History, image: int) -> list[Exchange]:
    """The last few rounds about a picture, latest first."""
    count = min(history.last_mention(image)[0], _MENTIONS_RECALLED)
    return list(islice((e for e in reversed(history) if e.target_image == image), count))
