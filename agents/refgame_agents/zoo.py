"""The zoo: one seed's agents for one dataset, trained on demand."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from refgame_agents.audience import Audience
from refgame_agents.base import Listener, Speaker
from refgame_agents.kit import Kit
from refgame_agents.loading.loader import Recipe, load
from refgame_agents.models.language_model import LanguageModel
from refgame_agents.presets import preset as load_preset
from refgame_agents.settings import override
from refgame_agents.speaker_kit import SpeakerKit
from refgame_agents.training.speaker import trained_speaker
from refgame_agents.workbench import Workbench
from refgame_env.data import load_dataset
from refgame_env.data.dataset import Dataset
from refgame_env.envs.options import DatasetLike
from refgame_env.support.errors import RefgameError, require_integer, require_one_of
from refgame_env.support.fingerprints import code_digest, digest


class Zoo:
    """Builds agents by name, training whatever the cache lacks.

    `settings` changes single settings of the preset, as in `{"steering.steps": 8}`.
    """

    def __init__(
        self,
        dataset: DatasetLike = "photobook",
        seed: int = 0,
        preset: str = "default",
        device: str = "auto",
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        name = dataset.name if isinstance(dataset, Dataset) else dataset
        self.settings = override(load_preset(preset, name), settings or {})
        if not isinstance(dataset, Dataset):
            dataset = load_dataset(dataset, self.settings.encoder, device)
        self.dataset = dataset
        self.seed = require_integer("seed", seed, least=0)
        self.workbench = Workbench(dataset, self.settings, self.seed, device)
        self._listeners: dict[tuple[Recipe[Listener], str | None], Listener] = {}
        self._audiences: dict[tuple[Recipe[Listener], str | None], Audience] = {}

    def speaker(
        self,
        name: str | type[Speaker],
        audience: str | None = None,
        listener: str | type[Listener] = "domain",
        **options: Any,
    ) -> Speaker:
        """A speaker that will face the `listener` of the domain `audience`."""
        recipe = load(Speaker, name, **options)
        speaker = recipe.build(self.speaker_kit(recipe, load(Listener, listener), audience))
        speaker.reset()
        return speaker

    def listener(
        self, name: str | type[Listener], audience: str | None = None, **options: Any
    ) -> Listener:
        """A listener whose domain is `audience`. A domain's name alone gives the paper's."""
        if name in self.dataset.domains:
            if audience not in (None, name):
                raise RefgameError(f"the {name} listener cannot have the domain {audience}")
            name, audience = "domain", str(name)
        return self.build_listener(load(Listener, name, **options), audience)

    @cached_property
    def language_model(self) -> LanguageModel:
        return LanguageModel(self.workbench, trained_speaker(self.workbench))

    @cached_property
    def kit_key(self) -> str:
        """Covers the code behind all that a speaker's kit can give."""
        return digest(code_digest(__name__), load(Listener, "general").key)

    def build_listener(self, recipe: Recipe[Listener], domain: str | None) -> Listener:
        """Built once, so that speakers are scored by the very listener that they learned from."""
        if recipe.cls.has_domain and domain is None:
            known = ", ".join(self.dataset.domains)
            raise RefgameError(f"the listener {recipe.name} needs audience= one of {known}")
        domain = self._domain(recipe, domain)
        if (recipe, domain) not in self._listeners:
            recipe.check_pairing(self.dataset.gallery, recipe.cls.has_domain)
            self._listeners[recipe, domain] = recipe.build(Kit(self.workbench, domain))
        return self._listeners[recipe, domain]

    def speaker_kit(
        self, speaker: Recipe[Speaker], listener: Recipe[Listener], domain: str | None
    ) -> SpeakerKit:
        domain = self._domain(listener, domain)
        is_told = speaker.cls.told_audience and bool(domain or not listener.cls.has_domain)
        listener.check_pairing(self.dataset.gallery, listener.cls.has_domain)
        speaker.check_pairing(self.dataset.gallery, domain is not None)
        general = load(Listener, "general")
        return SpeakerKit(
            self.workbench,
            domain if is_told else None,
            speaker.cls.oracle,
            speaker.key,
            language_model=lambda: self.language_model,
            listener=self.audience(listener, domain) if is_told else None,
            general=self.audience(general, None),
            known={d: self.audience(load(Listener, "domain"), d) for d in self.dataset.domains},
            faces_general=listener == general,
        )

    def audience(self, recipe: Recipe[Listener], domain: str | None) -> Audience:
        """A listener as a black box, shared by all speakers that face it."""
        identity = recipe, domain
        if identity not in self._audiences:
            key = recipe.key and self.workbench.key(
                Kit.__module__, recipe.key, domain, self.settings.listener, self.settings.precision
            )
            listener = partial(self.build_listener, recipe, domain)
            name = domain or recipe.name
            self._audiences[identity] = Audience.of(name, key, self.dataset.gallery, listener)
        return self._audiences[identity]

    def _domain(self, listener: Recipe[Listener], domain: str | None) -> str | None:
        if domain is not None:
            require_one_of("domain", domain, self.dataset.domains)
        return domain if listener.cls.has_domain else None
