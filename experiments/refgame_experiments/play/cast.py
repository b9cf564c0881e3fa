"""The agents that a person may play with. Each is built, and if need be trained, on first use."""

from collections.abc import Sequence

from refgame_agents import Listener, Speaker, Zoo
from refgame_agents.loading.catalog import SPEAKERS
from refgame_agents.loading.loader import load
from refgame_env.support.errors import RefgameError


class Cast:
    def __init__(self, zoo: Zoo, speakers: Sequence[str], listeners: Sequence[str]) -> None:
        if not speakers or not listeners:
            raise RefgameError("name at least one speaker and one listener")
        for name in speakers:
            if name not in SPEAKERS:  # a mistake should show now; built-ins are slow to import
                load(Speaker, name)
        self.zoo, self.speaker_names = zoo, list(speakers)
        self._listeners = [
            (recipe, domain)
            for recipe in (load(Listener, name) for name in listeners)
            for domain in (zoo.dataset.domains if recipe.cls.has_domain else [None])
        ]
        self.listener_names = [_label(recipe.name, domain) for recipe, domain in self._listeners]
        self._speakers: dict[tuple[int, int], Speaker] = {}

    def listener(self, listener: int) -> Listener:
        return self.zoo.build_listener(*self._listeners[listener])

    def speaker(self, speaker: int, listener: int) -> Speaker:
        """A speaker made for that listener. It is kept, and so is what it learns in play."""
        if (speaker, listener) not in self._speakers:
            recipe = load(Speaker, self.speaker_names[speaker])
            built = recipe.build(self.zoo.speaker_kit(recipe, *self._listeners[listener]))
            built.reset()
            self._speakers[speaker, listener] = built
        return self._speakers[speaker, listener]


def _label(listener: str, domain: str | None) -> str:
    if domain is None:
        return listener
    return domain if listener == "domain" else f"{domain} ({listener})"
