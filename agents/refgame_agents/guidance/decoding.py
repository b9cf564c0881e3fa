"""Speaking under guidance, as `guided` and `online` both do."""

import math
from collections.abc import Sequence
from statistics import fmean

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


class GuidedDecoding:
    """Searches for what some guides, and anyone at all, would take to mean the target.

    Utterances keep to between half of people's mean length and a word more than it.

    Args:
        kit: Gives the language model and people's utterances.
        sense: The weight of a listener that knows every word.
        beams: The width of the search.
    """

    def __init__(self, kit: Kit, sense: float = SENSE, beams: int = BEAMS) -> None:
        self.model = kit.language_model
        is_pretrained = isinstance(self.model, PretrainedLanguageModel)
        self.sense = Guide(anyones_lexicon(kit) if is_pretrained else common_sense(kit), sense)
        usual = fmean(map(count_tokens, kit.human_utterances(kit.data("train"))))
        usual = min(usual, len(self.sense.lexicon.weights) - len(SPECIALS))  # none comes twice
        self.search = Search(beams, math.ceil(usual / 2), round(usual) + 1, _WORD_BONUS)

    def say(self, view: SpeakerView, guides: Sequence[Guide] = ()) -> list[str]:
        texts = []
        for part in view.batches(max(1, _BEAMS_AT_ONCE // self.search.beams)):
            texts += self.model.texts(search(self.model, part, [*guides, self.sense], self.search))
        return texts
