"""The agents that a person may play with. Each is built, and if need be trained, on first use."""

import inspect
from collections.abc import Sequence

from refgame_agents import Listener, Speaker, Zoo
from refgame_agents.loading.catalog import LISTENERS, SPEAKERS
from refgame_agents.loading.loader import load
from refgame_env.support.errors import RefgameError

_PLAIN_WORDS = {
    "human": "No model, and nobody live: it repeats what a person said when the data was made.",
    "baseline": "A model that learned from people's descriptions. It does not adapt to a listener.",
    "self-aware": "Revises its words until it expects a listener of every domain to understand.",
    "audience-aware": "Revises its words until it expects the listener below to understand.",
    "listener-stop": "Revises its words until the listener below does understand.",
    "noise": "A control: revises its words at random.",
    "copy-previous": "A control: repeats what a person last called the target, if anything.",
    "lookup": "A control: repeats what worked best for this picture in training.",
    "rsa": "Prefers words that fit the target better than the other pictures.",
    "rerank": "Drafts many descriptions, and says the one that should suit the listener below.",
    "ppo": "Trained by trial and error to be understood by the listener below.",
    "guided": "Practises with the listener below, and searches for words that work on it.",
    "online": "Learns from your choices which words work on you.",
    "vlm": "A pretrained model of pictures and text, which is downloaded on first use.",
    "domain": "Learned from descriptions of {domain} pictures alone, and knows no other words.",
    "general": "Learned from people's descriptions of pictures of every domain.",
    "clip": "A pretrained model that matches text to pictures, which is downloaded on first use.",
    "blind": "A control: ignores your words.",
}
"""For someone who has not read the papers. Any other agent is described by its docstring."""


class Partners:
    """The menus of `speakers` and `listeners`, named as in the benchmark, and built by `zoo`.

    None is every built-in, led by one that is good to start with.
    """

    def __init__(
        self,
        zoo: Zoo,
        speakers: Sequence[str] | None = None,
        listeners: Sequence[str] | None = None,
    ) -> None:
        speakers = ["baseline", *SPEAKERS] if speakers is None else speakers
        # A listener of one domain would lose most rounds, whatever a newcomer said.
        first = (
            "general" if zoo.dataset.default_listener == "domain" else zoo.dataset.default_listener
        )
        listeners = [first, *LISTENERS] if listeners is None else listeners
        if not speakers or not listeners:
            raise RefgameError("name at least one speaker and one listener")
        self.zoo = zoo
        self.speakers = {name: _describe(Speaker, name) for name in speakers}
        self.listeners: dict[str, str] = {}
        self._listeners: dict[str, tuple[str, str | None]] = {}
        for name in listeners:
            for domain in zoo.dataset.domains if load(Listener, name).cls.has_domain else [None]:
                label = f"{name}: {domain}" if domain else name
                self.listeners[label] = _describe(Listener, name).replace("{domain}", domain or "")
                self._listeners[label] = name, domain
        self._speakers: dict[tuple[str, str], Speaker] = {}

    def listener(self, label: str) -> Listener:
        return self.zoo.listener(*self._listeners[label])

    def speaker(self, name: str, listener: str) -> Speaker:
        """A speaker made for that listener. It is kept, and so is what it learns in play."""
        if (name, listener) not in self._speakers:
            listener_name, domain = self._listeners[listener]
            self._speakers[name, listener] = self.zoo.speaker(name, domain, listener_name)
        return self._speakers[name, listener]


def _describe(role: type[Speaker] | type[Listener], name: str) -> str:
    built_in = SPEAKERS if role is Speaker else LISTENERS
    if name in built_in and name in _PLAIN_WORDS:  # which saves a slow import
        return _PLAIN_WORDS[name]
    docstring = inspect.cleandoc(load(role, name).cls.__doc__ or "")
    return docstring.partition("\n")[0].replace("`", "")
