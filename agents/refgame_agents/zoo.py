"""The zoo: one seed's agents for one dataset, trained on demand."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from refgame_agents.base import Listener, Speaker, require_pictures
from refgame_agents.kit import Kit, SpeakerKit
from refgame_agents.language_model import LanguageModel
from refgame_agents.loading.catalog import LISTENERS
from refgame_agents.loading.loader import AgentSpec, ListenerSpec, load
from refgame_agents.loading.names import parse_name
from refgame_agents.loading.saved import SavedAgent
from refgame_agents.presets import preset as load_preset
from refgame_agents.settings import override
from refgame_agents.training.stages import Stage, stage_key
from refgame_agents.workbench import Workbench
from refgame_env import rules
from refgame_env.data import load_dataset
from refgame_env.data.dataset import Dataset
from refgame_env.envs.options import DatasetLike
from refgame_env.game.players import learns, tell
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.support.devices import resolve_device
from refgame_env.support.errors import RefgameError, require_integer, require_one_of
from refgame_env.support.fingerprints import code_digest, digest

Built = TypeVar("Built")

_SPEAKERS_SETTINGS = ("choices", "simulator", "text_simulator", "steering")


class Zoo:
    """Builds agents by name, training whatever the cache lacks.

    Args:
        dataset: A built-in dataset's name, a folder, or a `Dataset`.
        seed: Decides every network's training.
        preset: "quick", "default" or "paper".
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        settings: Changes to single settings of the preset, as in `{"steering.steps": 8}`.
    """

    def __init__(
        self,
        dataset: DatasetLike = "photobook",
        seed: int = 0,
        preset: str = "default",
        device: str = "auto",
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        changes = dict(settings or {})
        encoder = isinstance(dataset, Dataset) and dataset.gallery.encoder
        if encoder and changes.setdefault("encoder", encoder) != encoder:
            raise RefgameError(
                f"this dataset's features come from {encoder}; "
                f"for another encoder, use load_dataset(name, {changes['encoder']!r})"
            )
        name = dataset.name if isinstance(dataset, Dataset) else dataset
        self.settings = override(load_preset(preset, name), changes)
        if not isinstance(dataset, Dataset):
            dataset = load_dataset(dataset, self.settings.encoder, device)
        self.dataset = dataset
        if self.settings.language_model == "auto":
            chosen = "pretrained" if dataset.tests_on_new_photos else "lstm"
            self.settings = override(self.settings, {"language_model": chosen})
        if self.settings.language_model == "pretrained":
            require_pictures("language_model=pretrained", dataset.gallery)
        self.seed = require_integer("seed", seed, least=0)
        self.device = resolve_device(device)
        self.workbench = self.new_workbench()
        self.saved: SavedAgent | None = None
        """Set in the zoo that builds a saved agent, whose stages then come from there."""
        self._built: dict[object, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """An agent pickles with its zoo, but without the zoo's other agents."""
        return {k: v for k, v in vars(self).items() if k != "language_model"} | {"_built": {}}

    def speaker(
        self,
        name: str | Path | type[Speaker],
        audience: str | None = None,
        listener: str | type[Listener] | None = None,
        **options: Any,
    ) -> Speaker:
        """A speaker that will face the `listener` of the domain `audience`.

        By default that is `zoo.listener(audience)`, or without an `audience` the dataset's own.
        """
        default = self.dataset.default_listener if audience is None else self._kind_with_domains()
        faced = load(Listener, listener or default)
        return self.build_speaker(load(Speaker, name, **options), faced, audience)

    def listener(
        self, name: str | Path | type[Listener], audience: str | None = None, **options: Any
    ) -> Listener:
        """A listener whose domain is `audience`, built once for this zoo.

        A domain's name alone gives the dataset's own kind of listener if that kind has domains,
        and else the paper's. Where a built-in has the same name as a domain, the built-in is meant.
        """
        if isinstance(name, str) and name not in LISTENERS:
            source, written = (name, {}) if name in self.dataset.domains else parse_name(name)
            if source in self.dataset.domains and source not in LISTENERS:
                if audience not in (None, source):
                    raise RefgameError(f"the {source} listener cannot have the domain {audience}")
                name, audience, options = self._kind_with_domains(), source, written | options
        spec = self.listener_spec(load(Listener, name, **options), audience)
        if spec.agent.key is None:
            return self.asked_listener(spec)
        # What speakers learn from this listener is cached, so the caller's to change is another.
        return self._once(("caller's", spec), lambda: self.new_listener(spec))

    @cached_property
    def language_model(self) -> LanguageModel:
        """A frozen copy of the one that the built-in speakers speak with."""
        return Kit(self).language_model

    def as_speaker(self, model: LanguageModel, choices_seen: int) -> Speaker:
        """`baseline`, with the weights of a `trainable()` copy that you have trained.

        `choices_seen` is how many of a listener's choices that took, for the tables.
        """
        speaker = self.speaker("baseline")
        speaker.kit.language_model.net.load_state_dict(model.net.state_dict())
        speaker.choices_seen = require_integer("choices_seen", choices_seen, least=0)
        return speaker

    def listener_spec(
        self, agent: AgentSpec[Listener] | str, domain: str | None = None
    ) -> ListenerSpec:
        """Which listener an agent is for `domain`: of this zoo's seed, unless it names another."""
        agent = load(Listener, agent) if isinstance(agent, str) else agent
        if domain is not None:
            require_one_of("domain", domain, self.dataset.domains)
        elif agent.has_domain:
            known = ", ".join(self.dataset.domains)
            raise RefgameError(f"the listener {agent.name} needs audience= one of {known}")
        seed = self.seed if agent.seed is None else agent.seed
        return ListenerSpec(agent, domain if agent.has_domain else None, seed)

    def asked_listener(self, spec: ListenerSpec) -> Listener:
        """The one that answers `kit.ask`."""
        return self._once(spec, lambda: self.new_listener(spec))

    def playing_listener(self, spec: ListenerSpec) -> Listener:
        """The one that speakers asked, reset for a match. One that learns is built anew."""
        listener = self.asked_listener(spec)
        listener = self.new_listener(spec) if learns(listener) else listener
        tell("listener", listener, "reset")
        return listener

    def new_listener(self, spec: ListenerSpec) -> Listener:
        agent, domain, seed = spec
        agent.check_pairing(self.dataset.gallery, domain is not None)
        if agent.saved:
            return agent.build(
                Kit(self._open(agent.saved), agent, agent.saved.description.audience)
            )
        return agent.build(Kit(self.with_seed(seed), agent, domain))

    def build_speaker(
        self, speaker: AgentSpec[Speaker], listener: AgentSpec[Listener], domain: str | None
    ) -> Speaker:
        zoo, is_known = self, domain is not None or not listener.has_domain
        faced = self.listener_spec(listener, domain) if is_known else None
        if speaker.saved:  # it goes on speaking to the listener that it was made for
            zoo, about = self._open(speaker.saved), speaker.saved.description
            named = replace(listener, short_name=about.listener or "")
            faced = ListenerSpec(named, about.audience, about.seed) if about.listener else None
        listener.check_pairing(self.dataset.gallery, listener.has_domain)
        speaker.check_pairing(self.dataset.gallery, bool(faced and faced.domain))
        agent = speaker.build(SpeakerKit(zoo, speaker, faced, speaker.cls.told_audience))
        seen, budget = speaker.choices_seen_by(agent), self.settings.choices
        if seen and budget is not None and seen.total() > budget and not agent.oracle:
            raise RefgameError(
                f"{speaker.name} has learned from {seen.total():,} choices, "
                f"which is more than the budget of {budget:,}"
            )
        tell("speaker", agent, "reset")
        return agent

    def audience(self, spec: ListenerSpec) -> "Audience":
        return Audience(self, spec)

    def with_seed(self, seed: int) -> "Zoo":
        """The zoo of another seed, with the same data and settings."""
        if seed == self.seed:
            return self
        if seed not in self._built:
            self._built[seed] = other = copy.copy(self)
            other.seed = seed
        return self._built[seed]

    def key(self, module: str, *inputs: object) -> str | None:
        """A cache key for something that depends on this zoo's agents, given their own keys."""
        general = load(Listener, "general")  # which any speaker may simulate
        return stage_key(Kit(self), module, inputs, digest(code_digest(__name__), general.key))

    def shared(
        self, build: Callable[..., Any], *options: object, listener: ListenerSpec | None = None
    ) -> tuple[Any, Kit]:
        """`build(kit, *options)`, once for all agents, with a kit that none of them has touched."""

        def with_a_new_kit() -> tuple[Any, Kit]:
            kit = SpeakerKit(self, None, listener)
            return build(kit, *options), kit

        return self._once((build, options, listener), with_a_new_kit)

    def new_workbench(self) -> Workbench:
        settings = self.settings
        return Workbench(self.dataset, self.device, settings.precision, settings.projection)

    def _kind_with_domains(self) -> str:
        """The listener that a domain's name alone stands for."""
        own = self.dataset.default_listener
        return own if load(Listener, own).has_domain else "domain"

    def _once(self, identity: object, build: Callable[[], Built]) -> Built:
        if identity not in self._built:
            self._built[identity] = build()
        return self._built[identity]

    def _open(self, saved: SavedAgent) -> "Zoo":
        """A zoo with the seed and settings that an agent was saved with, on this one's device."""
        saved.require_readable(self.dataset)
        settings = saved.description.settings | {"precision": self.settings.precision}
        zoo = Zoo(self.dataset, saved.description.seed, "default", str(self.device), settings)
        zoo.saved = saved
        return zoo


class Audience:
    """A listener as a speaker may know it: a black box that makes choices.

    It is built on first use, so a result that the cache holds needs no listener trained.
    """

    def __init__(self, zoo: Zoo, spec: ListenerSpec) -> None:
        self._zoo, self._spec = zoo, spec
        self._suffix = "" if spec.seed == zoo.seed else f"[seed={spec.seed}]"
        self.name = spec.domain or spec.agent.short_name + self._suffix
        """What the stages that learn from it are named after."""

    @property
    def key(self) -> str | None:
        """Stands for the listener in cache keys. None if what depends on it is not to be cached."""
        agent, domain, seed = self._spec
        settings = asdict(self._zoo.settings) | dict.fromkeys(_SPEAKERS_SETTINGS)
        kit = Kit(self._zoo.with_seed(seed))
        return agent.key and stage_key(kit, Kit.__module__, agent.key, domain, settings)

    @property
    def stages(self) -> dict[str, Stage]:
        """The training behind the listener. Another seed's stages say which."""
        stages = self._zoo.asked_listener(self._spec).kit.stages
        return {name + self._suffix: stage for name, stage in stages.items()}

    def choose(self, rounds: Rounds, texts: Sequence[str]) -> NDArray[np.int64]:
        """[B] its choice in each round, on hearing that round's text."""
        listener, gallery = self._zoo.asked_listener(self._spec), self._zoo.dataset.gallery
        choices = np.empty(len(rounds), np.int64)
        size = rules.batch_size(listener)
        for start in range(0, len(rounds), size):
            rows = slice(start, start + size)
            scores = rules.listen(listener, gallery, rounds.images[rows], Utterances(texts[rows]))
            choices[rows] = rules.choose(scores)
        return choices
