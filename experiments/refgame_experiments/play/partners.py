"""The agents that a person may play with. Each is built, and if need be trained, on first use."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

from refgame_agents import Listener, Speaker, Zoo
from refgame_agents.loading.catalog import LISTENERS, SPEAKERS
from refgame_agents.loading.loader import load
from refgame_env import Dataset
from refgame_env.support.errors import RefgameError
from refgame_experiments.render import glossary


class Partners:
    """The menus of `speakers` and `listeners`, named as in the benchmark, and built by `zoo`.

    None is every built-in, led by one that suits the dataset and any `repetitions`.
    """

    def __init__(
        self,
        zoo: Zoo,
        speakers: Sequence[str] | None = None,
        listeners: Sequence[str] | None = None,
        repetitions: int | None = None,
    ) -> None:
        first_speaker, first_listener = _first_partners(zoo.dataset, repetitions)
        speakers = [first_speaker, *SPEAKERS] if speakers is None else speakers
        listeners = [first_listener, *LISTENERS] if listeners is None else listeners
        if not speakers or not listeners:
            raise RefgameError("name at least one speaker and one listener")
        self.zoo = zoo
        # A copy builds its own agents. What a listener learns from a person must not reach the
        # speakers that practise with it, whose results are cached.
        self._zoo_of_listeners = copy.copy(zoo)
        self.speakers = {name: _describe(Speaker, name) for name in speakers}
        self.listeners: dict[str, str] = {}
        self._listeners: dict[str, tuple[str, str | None]] = {}
        for name in listeners:
            for domain in zoo.dataset.domains if load(Listener, name).has_domain else [None]:
                label = f"{name}: {domain}" if domain else name
                self.listeners[label] = _describe(Listener, name)
                self._listeners[label] = name, domain
        self._speakers: dict[tuple[str, str], Speaker] = {}

    def listener(self, label: str) -> Listener:
        return self._zoo_of_listeners.listener(*self._listeners[label])

    def speaker(self, name: str, listener: str) -> Speaker:
        """A speaker made for that listener. It is kept, and so is what it learns in play."""
        if (name, listener) not in self._speakers:
            listener_name, domain = self._listeners[listener]
            self._speakers[name, listener] = self.zoo.speaker(name, domain, listener_name)
        return self._speakers[name, listener]


def _first_partners(dataset: Dataset, repetitions: int | None) -> tuple[str, str]:
    """The speaker and the listener that show this kind of game best."""
    if repetitions or dataset.rounds.game is not None:
        return "convention" if repetitions else "human", "adaptive"
    # `domain` would lose most rounds, whatever a newcomer said.
    return (
        "baseline",
        "general" if dataset.default_listener == "domain" else dataset.default_listener,
    )


def _describe(role: type[Any], name: str) -> str:
    """The glossary's sentence, which saves a slow import, or else the agent's own first line."""
    if sentence := (glossary.SPEAKERS if role is Speaker else glossary.LISTENERS).get(name):
        return sentence
    docstring = inspect.cleandoc(load(role, name).cls.__doc__ or "")
    return docstring.partition("\n")[0].replace("`", "")
