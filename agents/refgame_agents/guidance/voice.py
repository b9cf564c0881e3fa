"""Speaking under guidance, as `guided` and `online` both do."""

import math
from statistics import fmean

from torch import Tensor

from refgame_agents.guidance.fitting import common_sense
from refgame_agents.guidance.search import Guide, Search, search
from refgame_agents.kit import SpeakerKit
from refgame_agents.models.lexicon import Lexicon
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import SPECIALS, count_tokens

GUIDANCE, SENSE, BEAMS = 12, 7, 6

_WORD_BONUS = 2  # or the search would pay for no word that merely makes a sentence
_BEAMS_AT_ONCE = 1024


class Voice:
    """Utterances keep to between half of people's mean length and a word more than it."""

    def __init__(self, kit: SpeakerKit, guidance: float, sense: float, beams: int) -> None:
        self._model, self._guidance = kit.language_model, guidance
        self._sense = Guide(common_sense(kit), sense)
        usual = fmean(map(count_tokens, kit.human_utterances(kit.data("train"))))
        usual = min(usual, len(self._sense.lexicon.loudness) - len(SPECIALS))  # none comes twice
        self._search = Search(beams, math.ceil(usual / 2), round(usual) + 1, _WORD_BONUS)

    def say(self, view: SpeakerView, listener: Lexicon, trust: Tensor | None = None) -> list[str]:
        guides = [Guide(listener, self._guidance, trust), self._sense]
        texts = []
        for part in view.batches(max(1, _BEAMS_AT_ONCE // self._search.beams)):
            texts += self._model.texts(search(self._model, part, guides, self._search))
        return texts
