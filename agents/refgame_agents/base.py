"""The two classes that every agent, built-in or plug-in, derives from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from refgame_env import rules
from refgame_env.data.gallery import Gallery
from refgame_env.envs.observations import listener_view, speaker_view
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import ListenerView, SpeakerView
from refgame_env.support.errors import RefgameError

if TYPE_CHECKING:
    from refgame_agents.kit import Kit
    from refgame_agents.speaker_kit import SpeakerKit

Observation = Mapping[str, NDArray[Any]]


def require_pictures(agent: str, gallery: Gallery) -> None:
    if not gallery.has_pictures:
        raise RefgameError(f"{agent} needs pictures, and this dataset has only features")


class _Agent(ABC):
    kit: "Kit"
    fingerprint: ClassVar[str | None] = None
    """Set this to have what depends on a plug-in cached, and change it when that would change."""

    @staticmethod  # noqa: B027
    def check_pairing(options: Mapping[str, Any], gallery: Gallery, has_domain: bool) -> None:
        """Refuse options, a dataset or a listener that will not do, before anything trains."""

    @property
    def gallery_tag(self) -> int:
        """Lets an environment refuse a partner that was made for another dataset."""
        return self.kit.gallery.tag


class Speaker(_Agent):
    """Built as `Class(kit, **options)`, once per seed and audience. Write `speak`."""

    kit: "SpeakerKit"
    oracle: ClassVar[bool] = False
    """An oracle may use test rounds through its kit, and tables mark it."""
    told_audience: ClassVar[bool] = True
    """If false, the kit neither names the listener nor lets the speaker ask it."""

    _awaiting_choice: tuple[SpeakerView, Utterances] | None = None

    def __init__(self, kit: "SpeakerKit") -> None:
        self.kit = kit

    @abstractmethod
    def speak(self, view: SpeakerView) -> Sequence[str] | Utterances:
        """One utterance for each round of the view."""

    def observe(
        self, view: SpeakerView, utterances: Utterances, choices: NDArray[np.int64]
    ) -> None:
        """Override this to learn while playing. Such a speaker plays one round at a time."""

    def reset(self) -> None:
        """Forget all that `observe` has learned."""

    @classmethod
    def learns_while_playing(cls) -> bool:
        return cls.observe is not Speaker.observe

    def act(self, observation: Observation) -> str:
        """The action for an environment's observation."""
        if self._awaiting_choice:
            view, utterances = self._awaiting_choice
            if observation["last_round"].item() == view.rounds.ids.item():
                self._awaiting_choice = None
                self.observe(view, utterances, observation["last_choice"].copy())
        if not observation["my_turn"].item():
            return ""
        view = speaker_view(self.kit.gallery, observation)
        utterances = rules.speak(self, view.gallery, view.rounds)
        if self.learns_while_playing():
            self._awaiting_choice = view, utterances
        return utterances.texts[0]


class Listener(_Agent):
    """Built as `Class(kit, **options)`, once per seed and domain. Write `listen`."""

    has_domain: ClassVar[bool] = True
    """If false, one listener plays all domains, and there is no IND or OOD."""

    def __init__(self, kit: "Kit") -> None:
        self.kit = kit

    @abstractmethod
    def listen(self, view: ListenerView) -> Any:
        """Scores [B, K], as a NumPy array or a torch tensor. The highest is the choice."""

    def act(self, observation: Observation) -> int:
        """The action for an environment's observation."""
        if not observation["my_turn"].item():
            return 0
        view = listener_view(self.kit.gallery, observation)
        return rules.choose(rules.listen(self, view.gallery, view.images, view.utterances)).item()
