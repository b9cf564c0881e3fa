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

GUIDANCE, BEAMS = 12, 6

_SENSE, _SENSE_ON_NEW_PICTURES = 7, 4
_WORD_BONUS = 2  # or the search would pay for no word that merely makes a sentence
_ANY_WORD_BONUS, _CONTENT_WORD_COST = 2.3, 2.5
"""On new pictures a content word must earn its place, since one said as padding is often false."""
_RAMP, _FEWEST_WORDS = 4, 3
_REPEATABLE = 8
"""Only so many of the commonest tokens may come twice, and only those such as "the"."""
_BEAMS_AT_ONCE = 1024

Beams = Annotated[int, Meta(ge=1, le=_BEAMS_AT_ONCE)]


class GuidedDecoding:
    """Searches for what some guides, and anyone at all, would take to mean the target.

    No utterance is more than a word longer than people's mean.

    Args:
        kit: Gives the language model and people's utterances.
        sense: The weight of a listener that knows every word. By default 7, or 4 with the
            pretrained language model.
        beams: The width of the search.
    """

    def __init__(self, kit: Kit, sense: float | None = None, beams: int = BEAMS) -> None:
        self.model = kit.language_model
        usual = fmean(map(count_tokens, kit.human_utterances(kit.data("train"))))
        if isinstance(self.model, PretrainedLanguageModel):
            is_content, counts = self.model.net.is_content, self.model.net.counts
            is_common = counts.argsort(descending=True, stable=True).argsort() < _REPEATABLE
            sense = _SENSE_ON_NEW_PICTURES if sense is None else sense
            self.model, self.sense = self.model.plainer(), Guide(anyones_lexicon(kit), sense)
            self.search = Search(
                beams,
                min_words=min(_FEWEST_WORDS, math.ceil(usual / 2)),
                max_words=round(usual) + 1,
                word_bonus=_ANY_WORD_BONUS - _CONTENT_WORD_COST * is_content,
                ramp=_RAMP,
                repeatable=is_common & (is_content < 0.5),
            )
        else:
            self.sense = Guide(common_sense(kit), _SENSE if sense is None else sense)
            usual = min(usual, len(self.sense.lexicon.weights) - len(SPECIALS))  # none comes twice
            self.search = Search(beams, math.ceil(usual / 2), round(usual) + 1, _WORD_BONUS)

    def say(self, view: SpeakerView, guides: Sequence[Guide] = ()) -> list[str]:
        texts = []
        for part in view.batches(_BEAMS_AT_ONCE // self.search.beams):
            texts += self.model.texts(search(self.model, part, [*guides, self.sense], self.search))
        return texts
