"""What an agent is built from. Built-in agents get the same kit as plug-ins."""

from collections import Counter
from typing import TYPE_CHECKING

from refgame_agents.workbench import Workbench
from refgame_env import rules
from refgame_env.data.dataset import LEARNING_SPLITS
from refgame_env.game.randomness import derive_seed
from refgame_env.game.rounds import Rounds
from refgame_env.game.views import SpeakerView
from refgame_env.support.errors import RefgameError

if TYPE_CHECKING:
    from refgame_agents.settings import Settings


class Kit:
    """A listener's kit: its domain, the seed and the data that it may learn from."""

    def __init__(self, bench: Workbench, audience: str | None, oracle: bool = False) -> None:
        self.workbench = bench
        self.seed = bench.seed
        self.settings: Settings = bench.settings
        self.domains = bench.dataset.domains
        self.gallery = bench.dataset.gallery
        self.vocabulary = bench.dataset.vocabulary
        self._domain, self._oracle = audience, oracle

    @property
    def audience(self) -> str | None:
        """The listener's domain, if it has one."""
        return self._domain

    def data(self, split: str, domain: str | None = None) -> Rounds:
        """The rounds of `train` or `val`, with their candidates shuffled."""
        rounds = self.workbench.dataset.split(split, domain)
        self._admit(rounds)
        return rules.deal(rounds, derive_seed(self.seed, "kit"))

    def view(self, rounds: Rounds) -> SpeakerView:
        return SpeakerView(self.gallery, rounds)

    def human_utterances(self, rounds: Rounds) -> list[str]:
        """What people said in these rounds."""
        self._admit(rounds)
        return self.workbench.dataset.utterances[rounds.ids].tolist()

    def _admit(self, rounds: Rounds) -> Counter[str]:
        """Count rounds by split, refusing test rounds to all but oracles."""
        splits = Counter(self.workbench.dataset.round_splits[rounds.ids].tolist())
        if not self._oracle and (tests := splits.keys() - LEARNING_SPLITS):
            raise RefgameError(
                f"{min(tests)} rounds are for reporting: an agent may use train and val rounds, "
                "unless it is a speaker whose class sets `oracle = True`"
            )
        return splits
