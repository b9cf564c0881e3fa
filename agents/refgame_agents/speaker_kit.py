"""What a speaker is built from: the kit, with the means to speak and to learn about a listener."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from refgame_agents.audience import Audience
from refgame_agents.kit import Kit
from refgame_agents.models.language_model import LanguageModel
from refgame_agents.simulator import Simulator
from refgame_agents.training import simulator as simulator_training
from refgame_agents.training.speaker import speaker_key
from refgame_agents.workbench import Net, Workbench
from refgame_env import rules
from refgame_env.game.rounds import Rounds
from refgame_env.game.views import SpeakerView
from refgame_env.support.errors import RefgameError, require_one_of
from refgame_env.support.fingerprints import SOURCES


class SpeakerKit(Kit):
    """Adds the language model, simulators, and the listener as a black box."""

    def __init__(
        self,
        bench: Workbench,
        domain: str | None,
        oracle: bool,
        agent_key: str | None,
        language_model: Callable[[], LanguageModel],
        listener: Audience | None,
        general: Audience,
        known: Mapping[str, Audience],
        faces_general: bool,
    ) -> None:
        super().__init__(bench, domain, oracle)
        self._language_model, self._listener, self._general = language_model, listener, general
        self._known, self._agent_key, self._faces_general = known, agent_key, faces_general
        self._simulators: dict[tuple[bool, bool], Simulator] = {}
        self.choices_seen: Counter[str] = Counter()
        """How many of the listener's choices this speaker has seen, by split."""
        self.audience_consulted = False
        """False as long as the speaker would have said the same to any listener."""

    @property
    def audience(self) -> str | None:
        """The listener's domain, if it has one and the speaker is told."""
        self.audience_consulted = True
        return self._domain

    @property
    def language_model(self) -> LanguageModel:
        return self._language_model()

    def ask(self, rounds: Rounds | SpeakerView, texts: Sequence[str]) -> NDArray[np.int64]:
        """[B] the listener's choice in each round, on hearing its text."""
        rounds = rounds.rounds if isinstance(rounds, SpeakerView) else rounds
        said = rules.as_utterances(texts, len(rounds), "kit.ask needs")
        return self._ask(self._audience(), self.choices_seen, rounds, said.texts)

    def simulator(self, general: bool = False, text_only: bool = False) -> Simulator:
        """A simulator of the audience, or of the general listener, trained on its choices.

        The paper's reads the utterance and h0. A text-only one has the listener's architecture.
        """
        if (general, text_only) not in self._simulators:
            self._simulators[general, text_only] = self._train_simulator(general, text_only)
        return self._simulators[general, text_only]

    def practice_kit(self, domain: str) -> "SpeakerKit":
        """A kit for the paper's listener of a domain, which may or may not be the one to be faced.

        The choices seen through it count as this speaker's.
        """
        require_one_of("domain", domain, self.domains)
        sources = self._language_model, self._known[domain], self._general, self._known
        kit = SpeakerKit(
            self.workbench, domain, False, self._agent_key, *sources, self._faces_general
        )
        kit.choices_seen = self.choices_seen
        return kit

    def trained(
        self,
        stage: str,
        module: str,
        inputs: object,
        make: Callable[[], Net],
        train: Callable[[Net], None],
    ) -> Net:
        """A frozen network that `train` fits by asking the listener, cached with its choices.

        The cache key covers the code of `module`, `inputs`, the language model and the listener.
        For a plug-in it covers every setting and the fingerprint, without which nothing is cached.
        """
        if module not in SOURCES:
            if self._agent_key is None:
                label = f"{stage}/{self._audience().name}"
                return self.workbench.trained(label, lambda build: build(), make, train)
            module, inputs = __name__, (self._agent_key, inputs, self.settings)
        return self._trained(
            self._audience(), self.choices_seen, stage, module, inputs, make, train
        )

    def _audience(self) -> Audience:
        if self._listener is None:
            raise RefgameError(
                "this speaker needs to be told its audience: "
                f"build it with audience= one of {', '.join(self.domains)}"
            )
        self.audience_consulted = True
        return self._listener

    def _ask(
        self, listener: Audience, tally: Counter[str], rounds: Rounds, texts: Sequence[str]
    ) -> NDArray[np.int64]:
        tally.update(self._admit(rounds))
        return listener.choose(rounds, texts)

    def _train_simulator(self, general: bool, text_only: bool) -> Simulator:
        bench, model, settings = self.workbench, self.language_model, self.settings
        listener = self._general if general else self._audience()
        # Counted even where they do not count, as the next to use this simulator may face it.
        tally = Counter[str]() if general and not self._faces_general else self.choices_seen
        ask = partial(self._ask, listener, tally)
        net = self._trained(
            listener,
            tally,
            "simulator",
            simulator_training.__name__,
            (text_only, settings.text_simulator if text_only else settings.simulator),
            partial(simulator_training.make_simulator, bench, text_only),
            partial(simulator_training.train_simulator, bench, model, ask, listener.name),
        )
        return Simulator(bench, model, net)

    def _trained(
        self,
        listener: Audience,
        tally: Counter[str],
        stage: str,
        module: str,
        inputs: object,
        make: Callable[[], Net],
        train: Callable[[Net], None],
    ) -> Net:
        bench, settings = self.workbench, self.settings
        upstream = speaker_key(bench), listener.key, settings.top_p, settings.precision
        key = bench.key(module, stage, inputs, upstream)
        store = partial(listener.remember, stage, key, tally=tally)
        return bench.trained(f"{stage}/{listener.name}", store, make, train)
