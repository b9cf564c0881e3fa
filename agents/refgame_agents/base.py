"""The two classes that every agent, built-in or plug-in, derives from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from refgame_agents.loading.saved import save_agent
from refgame_env.data.gallery import Gallery
from refgame_env.envs.observations import listener_view, speaker_view
from refgame_env.game.players import ask_listener, ask_speaker, does_nothing, learns
from refgame_env.game.utterances import NO_CHOICE, Utterances
from refgame_env.game.views import ListenerView, SpeakerView, View
from refgame_env.rules import ROUNDS_AT_ONCE
from refgame_env.support.errors import RefgameError

if TYPE_CHECKING:
    from refgame_agents.kit import Kit, SpeakerKit

_THE_RIGHT_LOOP = (
    "give act() the very observation that the environment returned, not a copy: "
    "env.step({name: players[name].act(observations[name]) for name in env.agents})"
)


def require_pictures(agent: str, gallery: Gallery) -> None:
    if not gallery.has_pictures:
        raise RefgameError(f"{agent} needs pictures, and this dataset has only features")


class _Agent(ABC):
    kit: "Kit"
    fingerprint: ClassVar[str | None] = None
    """Set this to have what depends on a plug-in cached, and change it when that would change."""
    keeps_games_apart: ClassVar[bool] = False
    """Set this if `observe` keeps what it learns by `view.games`, so that games can be batched."""
    rounds_at_once: ClassVar[int] = ROUNDS_AT_ONCE
    """The most rounds that `rules.play` and `kit.ask` show it in one view."""

    file_options: ClassVar[tuple[str, ...]] = ()
    """A built-in's options that name files, which `save` copies."""

    @staticmethod  # noqa: B027
    def check_pairing(options: Mapping[str, Any], gallery: Gallery, has_domain: bool) -> None:
        """Refuse options, a dataset or a listener that will not do, before anything trains."""

    @property
    def made_for(self) -> Gallery:
        """Lets a game refuse a player that was made for another dataset."""
        return self.kit.gallery

    @property
    def candidate_count(self) -> int:
        """How many candidates its dataset has. An error says so if it is shown another number."""
        return self.kit.workbench.dataset.candidate_count

    def reset(self) -> None:  # noqa: B027
        """Begin with a new partner: forget all that `observe` has learned."""

    def save(self, folder: str | Path) -> None:
        """Write a built-in agent, as trained, to a folder that then serves as its name."""
        save_agent(self, Path(folder).expanduser())

    def _begin_turn(self, observation: Mapping[str, Any], view: View) -> None:
        """Do the game's part before a move, as it does not know who will call `act`."""
        self.made_for.require_same(getattr(observation, "gallery", self.made_for))
        is_in_game = "repetition" in observation
        if is_in_game and getattr(observation, "history", None) is None:
            raise RefgameError(f"this observation has lost its game's history; {_THE_RIGHT_LOOP}")
        if getattr(observation, "is_swapped", False) or (is_in_game and not view.history[0]):
            self.reset()


class Speaker(_Agent):
    """Built as `Class(kit, **options)`, once per seed and audience. Write `speak`.

    Args:
        kit: The data, the language model and the listener as a black box.
    """

    kit: "SpeakerKit"
    oracle: ClassVar[bool] = False
    """An oracle may use test rounds through its kit, and tables mark it."""
    told_audience: ClassVar[bool] = True
    """If false, the kit neither names the listener nor lets the speaker ask it."""
    ignores_audience: bool = False
    """Set this if it says the same to every listener, and the benchmark asks it only once."""
    reads_history: bool = False
    """Set this if it looks at the choices in a game's history, and tables count them as seen."""
    choices_seen: int | None = None
    """How many of its listener's choices it has learned from outside the kit, for the tables."""

    _unobserved: tuple[SpeakerView, Utterances, int] | None = None

    def __init__(self, kit: "SpeakerKit") -> None:
        self.kit = kit

    @abstractmethod
    def speak(self, view: SpeakerView) -> Sequence[str] | Utterances:
        """One utterance for each round of the view."""

    @does_nothing
    def observe(
        self, view: SpeakerView, utterances: Utterances, choices: NDArray[np.int64]
    ) -> None:
        """Override this to learn from each round: `view.target` was meant, and `choices` chosen."""

    def says_the_same_to_all(self) -> bool:
        """`ignores_audience`, which is not inherited: a subclass may use the audience."""
        return "ignores_audience" in vars(type(self)) and self.ignores_audience

    def act(self, observation: Mapping[str, Any]) -> str:
        """The action for an environment's observation. The game then calls `observe`."""
        if self._unobserved:
            self._observe_last_choice(observation, *self._unobserved)
        if not observation["my_turn"].item():
            return ""
        view = speaker_view(self.kit.gallery, observation)
        self._begin_turn(observation, view)
        utterances = ask_speaker(self, view)
        if (answers := getattr(observation, "answers", None)) is not None:
            answers.append((self, utterances))
        elif utterances.errors:
            raise RefgameError(f"{utterances.errors[0]}. To lose the round, {_THE_RIGHT_LOOP}")
        elif learns(self):
            self._unobserved = view, utterances, observation["last_round"].item()
        return utterances.texts[0]

    def _observe_last_choice(
        self, observation: Mapping[str, Any], view: SpeakerView, utterances: Utterances, before: int
    ) -> None:
        """Learn from `last_choice`, for loops whose wrappers hand `act` a copy of the arrays.

        The game cannot see through a copy who acted, so it does not call `observe` itself.
        """
        last_round, is_my_turn = observation["last_round"].item(), observation["my_turn"].item()
        if not is_my_turn and last_round == before:  # the listener may be yet to choose
            return
        self._unobserved = None
        if last_round != view.rounds.ids.item():
            raise RefgameError(f"the speaker was never shown its last choice; {_THE_RIGHT_LOOP}")
        if (choices := np.array(observation["last_choice"], np.int64).ravel()) != NO_CHOICE:
            self.observe(view, utterances, choices)


class Listener(_Agent):
    """Built as `Class(kit, **options)`, once per seed and domain. Write `listen`.

    Args:
        kit: Its domain, and the data that it may learn from.
    """

    has_domain: ClassVar[bool] = True
    """If false, one listener plays all domains, and there is no IND or OOD."""
    depends_on_seed: ClassVar[bool] = False
    """Whether another seed gives another listener, which is then the default for transfer."""

    def __init__(self, kit: "Kit") -> None:
        self.kit = kit

    @abstractmethod
    def listen(self, view: ListenerView) -> Any:
        """Scores [B, K], as NumPy, torch or `Scores`. The highest is the choice."""

    @does_nothing
    def observe(
        self, view: ListenerView, targets: NDArray[np.int64], choices: NDArray[np.int64]
    ) -> None:
        """Override this to learn from each round: `targets` were meant, and `choices` chosen."""

    def pass_feedback_to(self, base: "Listener") -> None:
        """Learn while playing just as a listener that this one is built on does, if it does."""
        for name in "observe", "reset", "keeps_games_apart":
            setattr(self, name, getattr(base, name))

    def act(self, observation: Mapping[str, Any]) -> int:
        """The action for an environment's observation. The game then calls `observe`."""
        if not observation["my_turn"].item():
            return 0
        view = listener_view(self.kit.gallery, observation)
        self._begin_turn(observation, view)
        if getattr(observation, "is_lost", False):
            return 0
        answers = getattr(observation, "answers", None)
        if answers is None and learns(self):
            raise RefgameError(f"the listener could not be shown the target; {_THE_RIGHT_LOOP}")
        scores = ask_listener(self, view)
        if answers is not None:
            answers.append((self, scores))
        elif scores.errors:
            raise RefgameError(f"{scores.errors[0]}. To lose the round, {_THE_RIGHT_LOOP}")
        return max(scores.choices.item(), 0)
