"""Section 7's figures: which of the studied speaker's rounds each hands to which pure function."""

from collections.abc import Mapping
from functools import cached_property

import pandas as pd

from refgame_env.support.errors import RefgameError
from refgame_experiments.analyses import strategies, variety
from refgame_experiments.analyses.cells import noted
from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.curves import hardest
from refgame_experiments.analyses.examples import examples
from refgame_experiments.analyses.frames import require_monitored, steps_of, with_people
from refgame_experiments.analyses.parts_of_speech import parts_of_speech
from refgame_experiments.analyses.probes import probing
from refgame_experiments.analyses.ratings import with_ages
from refgame_experiments.analyses.words import owners_of_words, with_domain_words
from refgame_experiments.render.outputs import Outputs
from refgame_experiments.runs import paper


class Figures:
    def __init__(self, given: Conditions, ratings: Mapping[str, float]) -> None:
        self._given, self._ratings, self._speaker = given, ratings, given.options.speaker
        self._rounds, self._note = given.gather([self._speaker])
        self._is_papers = self._speaker == "audience-aware" and paper.applies_to(given.run.config)

    def make(self, part: str) -> Outputs:
        if part == "figure2":
            return self._probes()
        return noted(getattr(self, part)(), f"{self._speaker}, {self._note}")

    def figure3(self) -> Outputs:
        return variety.variety(self._steps, variety.PER_UTTERANCE)

    def figure4a(self) -> Outputs:
        said, which = strategies.adapted(self._rounds)
        rated, coverage = with_ages(said, self._ratings)
        title = "Figure 4a: age of acquisition in utterances that succeed and fail"
        return strategies.by_outcome(rated, title, f"{which} {coverage}", self._their_tests)

    def figure4b(self) -> Outputs:
        said, which = strategies.adapted(self._rounds)
        counted, note = with_domain_words(said, self._owners), f"{which} {strategies.DOMAIN_WORDS}"
        title = "Figure 4b: domain-specific words in utterances that succeed and fail"
        return strategies.by_outcome(counted, title, note, self._their_tests)

    def figure5(self) -> Outputs:
        human = self._given.corpus["utterance"]
        try:
            return examples(self._rounds, human, self._given.run.gallery)
        except RefgameError as error:
            raise NotApplicable(f"the pictures cannot be shown: {error}") from None

    def figure6(self) -> Outputs:
        return variety.variety(self._steps, variety.PER_TOKEN)

    def figure7(self) -> Outputs:
        return parts_of_speech(self._steps)

    def figure8(self) -> Outputs:
        rated, coverage = with_ages(hardest(self._steps)[0], self._ratings)
        title = "Figure 8: mean age of acquisition of an utterance's words"
        return strategies.over_steps(rated, title, coverage)

    def figure9(self) -> Outputs:
        counted = with_domain_words(self._steps, self._owners)
        title = "Figure 9: domain-specific words (% of an utterance)"
        return strategies.over_steps(counted, title, strategies.DOMAIN_WORDS)

    def _probes(self) -> Outputs:
        rounds, note = require_monitored(self._rounds), self._note
        if limit := self._given.options.probe_rounds:
            rounds, note = self._given.gather_h0(self._speaker, limit)
        outputs = probing(rounds, paper.PROBES if self._is_papers else "")
        return noted(outputs, f"{self._speaker}, {note}")

    @cached_property
    def _steps(self) -> pd.DataFrame:
        return with_people(steps_of(self._rounds), self._given.corpus["utterance"])

    @cached_property
    def _owners(self) -> dict[str, str]:
        return owners_of_words(self._given.corpus)

    @property
    def _their_tests(self) -> dict[str, float]:
        return paper.SUCCESS_T if self._is_papers else {}
