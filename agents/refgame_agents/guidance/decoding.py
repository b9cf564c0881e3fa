"""Speaking under guidance, as `guided` and `online` both do."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated

from msgspec import Meta

from refgame_agents.guidance.fitting import common_sense
from refgame_agents.guidance.known_words import anyones_lexicon
from refgame_agents.guidance.search import Guide, Search, search
from refgame_agents.kit import Kit
from refgame_agents.training.captioner import PretrainedLanguageModel
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import SPECIALS, count_tokens

GUIDANCE, SENSE, BEAMS = 12, 7, 6

_WORD_BONUS = 2  # or the search would pay for no word that merely makes a sentence
_BEAMS_AT_ONCE = 1024

_ANY_WORD_BONUS, _CONTENT_WORD_COST = 3.3, 3.1
"""In nats. The cost leaves a content word almost none of the bonus."""
_EXTRA_COUNT_WEIGHT = 0.55
"""Added to the weight of a word's log count, in favour of common words."""
_SHARE_OF_USUAL_FITS = 0.8
"""Lowers the fit below which the language model shuns a word."""
_FEWEST_WORDS = 3
_REPEATABLE_WORDS = 8
"""A word may come twice if it is among this many commonest, and no content word."""

Beams = Annotated[int, Meta(ge=1, le=_BEAMS_AT_ONCE)]


class GuidedDecoding:
    """Searches for what some guides, and anyone at all, would take to mean the target.

    Utterances keep to between half of people's mean length and a word more than it.

    Args:
        kit: Gives the language model and people's utterances.
        sense: The weight of a listener that knows every word. None for `default_sense`.
        beams: The width of the search.
    """

    default_guidance: float = GUIDANCE
    default_sense: float = SENSE

    def __init__(self, kit: Kit, sense: float | None = None, beams: int = BEAMS) -> None:
        self.model = kit.language_model
        is_pretrained = isinstance(self.model, PretrainedLanguageModel)
        anyone = anyones_lexicon(kit) if is_pretrained else common_sense(kit)
        self.sense = Guide(anyone, self.default_sense if sense is None else sense)
        usual = fmean(map(count_tokens, kit.human_utterances(kit.data("train"))))
        usual = min(usual, len(anyone.weights) - len(SPECIALS))  # none comes twice
        self.search = Search(beams, math.ceil(usual / 2), round(usual) + 1, _WORD_BONUS)

    def say(self, view: SpeakerView, guides: Sequence[Guide] = ()) -> list[str]:
        texts = []
        for part in view.batches(_BEAMS_AT_ONCE // self.search.beams):
            texts += self.model.texts(search(self.model, part, [*guides, self.sense], self.search))
        return texts


class FewWordsDecoding(GuidedDecoding):
    """`GuidedDecoding`, with the same parameters, for new pictures and a listener of few words.

    It prefers common words, and allows them a poorer fit, as the best may be unknown. Only words
    such as "the" earn a bonus or may come twice: a content word said as padding is often false.
    """

    default_guidance, default_sense = 21, 2

    def __init__(self, kit: Kit, sense: float | None = None, beams: int = BEAMS) -> None:
        super().__init__(kit, sense, beams)
        self.model = self.model.copy()
        net = self.model.net
        net.count_weight.add_(_EXTRA_COUNT_WEIGHT)
        net.usual_fits.mul_(_SHARE_OF_USUAL_FITS)
        is_common = net.counts.argsort(descending=True, stable=True).argsort() < _REPEATABLE_WORDS
        self.search = self.search._replace(
            min_words=min(_FEWEST_WORDS, self.search.min_words),
            word_bonus=_ANY_WORD_BONUS - _CONTENT_WORD_COST * net.is_content,
            repeatable=is_common & (net.is_content < 0.5),
            ramp=4,
            shortlist=48,
            hint=12,
        )


def decoding_for(kit: Kit, sense: float | None, beams: int) -> GuidedDecoding:
    """The one that suits the kit's language model."""
    is_pretrained = isinstance(kit.language_model, PretrainedLanguageModel)
    return (FewWordsDecoding if is_pretrained else GuidedDecoding)(kit, sense, beams)
