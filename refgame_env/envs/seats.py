"""One role, played against a fixed partner who acts once for all the tables."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium.spaces import Space
from numpy.typing import NDArray

from refgame_env import rules
from refgame_env.data.dataset import Dataset
from refgame_env.envs.actions import parse_choices, parse_utterances
from refgame_env.envs.observations import Observation
from refgame_env.envs.options import DatasetLike, Options
from refgame_env.envs.rendering import render
from refgame_env.game.rounds import Rounds
from refgame_env.game.state import Game, Hand
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import SpeakerView
from refgame_env.spaces import LISTENER, SPEAKER, action_space, observation_space
from refgame_env.support.errors import RefgameError, brief


class Seat(ABC):
    role: str

    def __init__(
        self, dataset: DatasetLike, partner: object, options: dict[str, Any], tables: int | None
    ) -> None:
        self.game = Game(dataset, Options.parse(options), tables)
        self.dataset = self.game.dataset
        if hasattr(partner, "gallery_tag"):
            self.dataset.gallery.require_tag(partner.gallery_tag)
        self.observation_space: Space[Any] = observation_space(
            self.role, self.dataset, self.game.options
        )
        self.action_space = action_space(self.role, self.dataset)
        self._shown: Hand | None = None

    def reset(self, seed: int | None = None) -> None:
        self.next_episode(seed)
        self._shown = self.game.hand

    def next_episode(self, seed: int | None = None) -> None:
        """As `reset`, but the round just played stays on show."""
        self.game.reset(seed)
        self._open_round()

    def step(self, action: Any) -> Any:
        """Play a round and return the rewards [B], or a single table's reward."""
        hand = self.game.require_turn(self.role)
        rewards = self._play(hand, action)
        self._shown = hand
        if self.game.options.render_mode == "human":
            self.render()
        if not self.game.finished:
            self.game.next_round()
            self._open_round()
        return rewards

    def observe(self) -> Observation:
        return self.game.observe(self.role)

    def render(self, table: int = 0) -> NDArray[np.uint8] | str | None:
        return render(self.game.options.render_mode, self.dataset, self._shown, table)

    @abstractmethod
    def _open_round(self) -> None:
        """Whatever happens in a round before this role acts."""

    @abstractmethod
    def _play(self, hand: Hand, action: Any) -> Any:
        """The rest of the round."""


class SpeakerSeat(Seat):
    role = SPEAKER

    def __init__(
        self,
        dataset: DatasetLike,
        listener: rules.Listens | rules.Ask | None,
        options: dict[str, Any],
        tables: int | None = None,
    ) -> None:
        if isinstance(listener, type) or not (hasattr(listener, "listen") or callable(listener)):
            raise RefgameError(
                "listener must be an object with listen(view) or a function ask(rounds, texts), "
                f"not {brief(listener)}"
            )
        super().__init__(dataset, listener, options, tables)
        self._listener: Any = listener

    def _open_round(self) -> None:
        """The speaker goes first."""

    def _play(self, hand: Hand, action: Any) -> Any:
        utterances = parse_utterances(action, self.dataset, self.game.tables)
        choices = self._ask(hand.rounds, utterances)  # first, so that a failure changes nothing
        self.game.say(utterances, observed=False)
        return self.game.choose(choices)

    def _ask(self, rounds: Rounds, utterances: Utterances) -> NDArray[np.int64]:
        if hasattr(self._listener, "listen"):
            scores = rules.listen(self._listener, self.dataset.gallery, rounds.images, utterances)
            return rules.choose(scores)
        answer = self._listener(rounds.copy(), list(utterances.texts))
        return parse_choices(answer, self.dataset, len(rounds), "what ask(rounds, texts) returns")


class ListenerSeat(Seat):
    """A speaker that learns while playing is `reset` at each episode and shown each choice."""

    role = LISTENER

    def __init__(
        self,
        dataset: DatasetLike,
        speaker: rules.Speaks | None,
        options: dict[str, Any],
        tables: int | None = None,
    ) -> None:
        if isinstance(speaker, type) or not (speaker is None or hasattr(speaker, "speak")):
            raise RefgameError(f"speaker must be an object with speak(view), not {brief(speaker)}")
        super().__init__(dataset, speaker, options, tables)
        self._speaker = _Recording(self.dataset) if speaker is None else speaker

    def next_episode(self, seed: int | None = None) -> None:
        self.game.reset(seed)
        if hasattr(self._speaker, "reset"):
            self._speaker.reset()
        self._open_round()

    def _open_round(self) -> None:
        rounds = self.game.require_turn(SPEAKER).rounds
        self.game.say(rules.speak(self._speaker, self.dataset.gallery, rounds))

    def _play(self, hand: Hand, action: Any) -> Any:
        choices = parse_choices(action, self.dataset, self.game.tables)
        if hasattr(self._speaker, "observe"):
            view = SpeakerView(self.dataset.gallery, hand.rounds.copy())
            self._speaker.observe(view, hand.utterances, choices.copy())
        return self.game.choose(choices)


class _Recording:
    """Says what the dataset's own speaker said."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def speak(self, view: SpeakerView) -> list[str]:
        return self._dataset.utterances[view.rounds.ids].tolist()
