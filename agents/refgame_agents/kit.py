"""What an agent is built from. Built-in agents get the same kit as plug-ins."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from refgame_agents.language_model import LanguageModel
from refgame_agents.models.simulator import Simulator
from refgame_agents.training.captioner import captioner_key, trained_captioner
from refgame_agents.training.lstm import lstm_key, trained_lstm
from refgame_agents.training.simulator import trained_simulator
from refgame_agents.training.stages import Net, Stage, load_or_train, stage_key
from refgame_env import rules
from refgame_env.data.dataset import LEARNING_SPLITS
from refgame_env.game.randomness import derive_seed
from refgame_env.game.rounds import Rounds
from refgame_env.game.schedule import said_by_people
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import Vocabulary
from refgame_env.support.errors import RefgameError, require_one_of
from refgame_env.support.fingerprints import digest

if TYPE_CHECKING:
    from refgame_agents.base import Listener
    from refgame_agents.loading.loader import AgentSpec, ListenerSpec
    from refgame_agents.zoo import Zoo

_LANGUAGE_MODELS = {"lstm": trained_lstm, "pretrained": trained_captioner}
_LANGUAGE_MODEL_KEYS = {"lstm": lstm_key, "pretrained": captioner_key}


class Kit:
    """The data that an agent may learn from, and the means to train on it.

    All that it hands out is the agent's own, so no agent can change another's results.

    Args:
        zoo: Gives the dataset, the seed, the settings and the device.
        agent: The agent that it is for. None for work that all agents share.
        audience: The listener's domain, if it has one.
    """

    def __init__(
        self, zoo: "Zoo", agent: "AgentSpec[Any] | None" = None, audience: str | None = None
    ) -> None:
        self._zoo, self.agent = zoo, agent
        self.plug_in = agent if agent and not agent.is_built_in else None
        self.workbench = zoo.new_workbench() if self.plug_in else zoo.workbench
        self.seed, self.settings = zoo.seed, zoo.settings
        self.domains, gallery = zoo.dataset.domains, zoo.dataset.gallery
        self.gallery = gallery.copy() if self.plug_in else gallery
        self.audience = audience
        self.choices_seen: Counter[str] = Counter()
        """How many of a listener's choices the agent has seen, by split."""
        self.simulators_counted: set[str] = set()
        """The simulators whose choices are part of that count."""
        self.stages: dict[str, Stage] = {}
        """The training behind all that the agent has been given, by name."""
        self.networks: dict[str, nn.Module] = {}
        """The agent's own networks, by the name of the stage that trained each."""
        self.saved = zoo.saved

    @property
    def vocabulary(self) -> Vocabulary:
        return self.workbench.dataset.vocabulary

    def data(self, split: str, domain: str | None = None) -> Rounds:
        """The rounds of `train` or `val`, with their candidates shuffled."""
        rounds = self.workbench.dataset.split(split, domain)
        self._admit(rounds)
        return rules.deal(rounds, derive_seed(self.seed, "kit"))

    def view(self, rounds: Rounds) -> SpeakerView:
        return SpeakerView(self.gallery, rounds)

    def human_utterances(self, rounds: Rounds) -> list[str]:
        """What people said in these rounds, or "" where a made game's target had no words."""
        self._admit(rounds)
        return said_by_people(self.workbench.dataset, rounds)

    @cached_property
    def language_model(self) -> LanguageModel:
        """A frozen copy of the one that the built-in speakers speak with."""
        model, kit = self._zoo.shared(_LANGUAGE_MODELS[self.settings.language_model])
        own = model.copy()
        self.stages |= kit.stages
        self.networks |= {k: own.net if v is model.net else v for k, v in kit.networks.items()}
        return own

    @property
    def language_model_key(self) -> str:
        """Stands in a cache key for all that decides what the language model says."""
        key = _LANGUAGE_MODEL_KEYS[self.settings.language_model](Kit(self._zoo))
        return digest(key, self.settings.top_p, self.settings.precision)

    def listener(self, agent: "AgentSpec[Listener] | str") -> "Listener":
        """A listener for this one to build on, of the same domain and seed. It is not shared."""
        spec = self._zoo.listener_spec(agent, self.audience)
        listener = self._zoo.new_listener(spec)
        self.stages |= listener.kit.stages
        self.networks |= listener.kit.networks
        return listener

    def trained(
        self,
        stage: str,
        module: str,
        inputs: object,
        make: Callable[[], Net],
        train: Callable[[Net], Any],
    ) -> Net:
        """The network `make()` after `train(net)`, frozen and cached.

        The key covers the code of `module`, the JSON-like `inputs`, the data, the seed and the
        domain. For a plug-in it also covers every setting and the fingerprint, without which
        nothing is cached.
        """
        key = stage_key(self, module, stage, inputs, self.audience)
        return load_or_train(self, f"{stage}/{self.audience or 'general'}", key, make, train)

    def count_choices(self, by_split: Mapping[str, int]) -> None:
        """Add to `choices_seen`, within the budget. An oracle has none."""
        budget, total = self.settings.choices, self.choices_seen.total() + sum(by_split.values())
        if (
            budget is not None
            and total - self.choices_seen["playing"] > budget
            and not self._oracle
        ):
            raise RefgameError(
                f"a speaker asked for more than its budget of {budget:,} choices; "
                "it can read that in kit.settings.choices"
            )
        self.choices_seen.update(by_split)

    @property
    def _oracle(self) -> bool:
        return bool(self.agent and getattr(self.agent.cls, "oracle", False))

    def _admit(self, rounds: Rounds) -> Counter[str]:
        """Count rounds by split, refusing test rounds to all but oracles."""
        splits = Counter(self.workbench.dataset.round_splits[rounds.ids].tolist())
        if not self._oracle and (tests := splits.keys() - LEARNING_SPLITS):
            raise RefgameError(
                f"{min(tests)} rounds are for reporting: an agent may use train and val rounds, "
                "unless it is a speaker whose class sets `oracle = True`"
            )
        return splits


class SpeakerKit(Kit):
    """A speaker's kit, which adds its listener as a black box, and simulators of that.

    Args:
        zoo: As for `Kit`.
        agent: As for `Kit`.
        listener: The listener that the speaker will face, if that is known.
        told: Whether the speaker may know who that is, and ask it.
    """

    def __init__(
        self,
        zoo: "Zoo",
        agent: "AgentSpec[Any] | None",
        listener: "ListenerSpec | None",
        told: bool = True,
    ) -> None:
        self._faced, self._told = listener, listener if told else None
        super().__init__(zoo, agent, self._told and self._told.domain)
        self.listener_name = self._told and zoo.audience(self._told).name
        self._simulators: dict[tuple[bool, bool], Simulator] = {}

    def ask(self, rounds: Rounds | SpeakerView, texts: Sequence[str]) -> NDArray[np.int64]:
        """[B] the listener's choice in each round, on hearing its text."""
        rounds = rounds.rounds if isinstance(rounds, SpeakerView) else rounds
        said = rules.as_utterances(texts, len(rounds), "kit.ask needs")
        audience = self._zoo.audience(self._listener())
        self.count_choices(self._admit(rounds))
        choices = audience.choose(rounds, said.texts)
        self.stages |= audience.stages
        return choices

    @torch.inference_mode(False)  # steering needs gradients through it
    def simulator(self, general: bool = False, text_only: bool = False) -> Simulator:
        """A simulator of the audience, or of the general listener, trained on its choices.

        The paper's reads the utterance and h0. A text-only one has the listener's architecture.
        """
        if (general, text_only) not in self._simulators:
            listener = self._zoo.listener_spec("general") if general else self._listener()
            net, kit = self._zoo.shared(trained_simulator, text_only, listener=listener)
            self.stages |= kit.stages
            name = f"{listener.agent.short_name}/{listener.domain}/{listener.seed}/{text_only}"
            if (not general or listener == self._faced) and name not in self.simulators_counted:
                self.count_choices(kit.choices_seen)
                self.simulators_counted.add(name)
            simulator = Simulator(self.workbench, self.language_model, copy.deepcopy(net))
            self.networks |= {k: simulator.net for k, v in kit.networks.items() if v is net}
            self._simulators[general, text_only] = simulator
        return self._simulators[general, text_only]

    def listener(self, agent: "AgentSpec[Listener] | str") -> "Listener":
        raise RefgameError("a speaker knows a listener only by its choices: use kit.ask")

    def practice_kit(self, domain: str) -> "SpeakerKit":
        """A kit for the paper's listener of a domain, which may or may not be the one to be faced.

        The choices seen through it count as this speaker's.
        """
        require_one_of("domain", domain, self.domains)
        kit = SpeakerKit(self._zoo, self.agent, self._zoo.listener_spec("domain", domain))
        kit._faced, kit.choices_seen, kit.stages = self._faced, self.choices_seen, self.stages
        kit.networks, kit.simulators_counted = self.networks, self.simulators_counted
        return kit

    def trained(
        self,
        stage: str,
        module: str,
        inputs: object,
        make: Callable[[], Net],
        train: Callable[[Net], Any],
    ) -> Net:
        """As `Kit.trained`, where `train` may ask the listener. Its choices count, cached or not.

        The key also covers the listener, the language model and the budget of choices.
        """
        audience = self._told and self._zoo.audience(self._told)
        upstream = audience and audience.key, self.language_model_key, self.settings.choices
        key = stage_key(self, module, stage, inputs, upstream)
        if audience is None:
            return load_or_train(self, stage, key, make, train)
        return load_or_train(self, f"{stage}/{audience.name}", audience.key and key, make, train)

    def _listener(self) -> "ListenerSpec":
        if self._told is None:
            raise RefgameError(
                "this speaker needs to be told its audience: "
                f"build it with audience= one of {', '.join(self.domains)}"
            )
        return self._told
