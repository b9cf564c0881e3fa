"""The game for one learning player, as Gymnasium environments. A step is a round."""

from typing import Any

import gymnasium

from refgame_env.data.dataset import Dataset
from refgame_env.envs.actions import parse_choices, parse_utterances
from refgame_env.envs.episodes import Episodes
from refgame_env.envs.observations import Arrays
from refgame_env.envs.options import RENDER_MODES, DatasetLike, Options
from refgame_env.game.players import Ask, Listens, Speaks
from refgame_env.game.schedule import said_by_people
from refgame_env.game.state import LISTENER, SPEAKER
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import SpeakerView
from refgame_env.spaces import action_space, observation_space
from refgame_env.support.errors import RefgameError, brief


class WithPartner(Episodes):
    """Episodes in which a partner plays the other role, acting once for the whole batch.

    Args:
        role: The learner's.
        partner: A speaker, or None for the dataset's own; or a listener, or a function `ask`.
        dataset: A dataset, its name or a folder.
        options: The fields of `Options`.
        num_envs: As for `Episodes`.
    """

    def __init__(
        self,
        role: str,
        partner: Any,
        dataset: DatasetLike,
        options: dict[str, Any],
        num_envs: int | None = None,
    ) -> None:
        _require_partner(role, partner)
        parsed = Options.parse(options)
        super().__init__(parsed.load(dataset), parsed, num_envs)
        self.role = role
        self._take_partner(partner)
        self.observation_space = observation_space(role, self.dataset, self.options)
        self.action_space = action_space(role, self.dataset)

    def next_round(self) -> None:
        super().next_round()
        if self.role == LISTENER:
            self.step()

    def play(self, action: Any) -> Any:
        """Play the rest of a round and begin the next. Returns the rewards."""
        game = self.game
        self.require_turn()
        if self.role == LISTENER:
            self.step(parse_choices(action, self.dataset, self.num_envs))
        else:
            before = game.state
            self.step(parse_utterances(action, self.dataset, self.num_envs))
            try:
                answer = self._ask_function() if self._ask else game.ask()
            except BaseException:
                game.state, game.turn = before, SPEAKER  # so that the action can be tried again
                raise
            self.step(answer)
        rewards, self.shown = self.rewards(), game.state
        if self.options.render_mode == "human":
            self.render()
        if not self.is_over:
            self.next_round()
        return rewards

    def swap_partner(self, partner: Any) -> Arrays:
        _require_partner(self.role, partner)
        self.require_turn()
        self._take_partner(partner)
        self.swap()
        if self.role == LISTENER:
            self.step()
        return self.observe(self.role)

    def _take_partner(self, partner: Any) -> None:
        self._ask: Any = None
        if self.role == LISTENER:
            self.game.set_players(_People(self.dataset) if partner is None else partner, None)
        elif hasattr(partner, "listen"):
            self.game.set_players(None, partner)
        else:
            self.game.set_players(None, None)
            self._ask = partner

    def _ask_function(self) -> Any:
        rounds, said = self.game.state.rounds, self.game.state.utterances
        assert said is not None
        answer = self._ask(rounds.copy(), list(said.texts))
        what = "what ask(rounds, texts) returns"
        return parse_choices(answer, self.dataset, len(rounds), what, may_fail=True)


class _People:
    """Says what the dataset's own speakers said."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def speak(self, view: SpeakerView) -> list[str] | Utterances:
        texts = said_by_people(self._dataset, view.rounds)
        if view.rounds.repetition is None:
            return texts
        errors = [None if text else "nobody described this picture" for text in texts]
        return Utterances(texts, errors=errors)


def _require_partner(role: str, partner: Any) -> None:
    is_object = not isinstance(partner, type)
    if role == SPEAKER and not (is_object and (hasattr(partner, "listen") or callable(partner))):
        raise RefgameError(
            "listener must be an object with listen(view) or a function ask(rounds, texts), "
            f"not {brief(partner)}"
        )
    if role == LISTENER and not (is_object and (partner is None or hasattr(partner, "speak"))):
        raise RefgameError(f"speaker must be an object with speak(view), not {brief(partner)}")


class _OnePlayerEnv(gymnasium.Env[Arrays, Any]):
    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 1}  # noqa: RUF012

    def __init__(self, episodes: WithPartner) -> None:
        self.episodes = episodes
        self.dataset = episodes.dataset
        self.observation_space: Any = episodes.observation_space
        self.action_space = episodes.action_space
        self.render_mode = episodes.options.render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        episodes = self.episodes
        episodes.reset(seed)
        episodes.shown = episodes.game.state
        if seed is not None:
            super().reset(seed=int(seed))
        return episodes.observe(episodes.role), {}

    def step(self, action: Any) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        episodes = self.episodes
        reward = episodes.play(action)
        return episodes.observe(episodes.role), reward, episodes.is_over, False, {}

    def swap_partner(self, partner: Any) -> Arrays:
        """Go on with the game with a new partner, and no history. Returns a new observation."""
        return self.episodes.swap_partner(partner)

    def render(self) -> Any:
        """The round that the last step played."""
        return self.episodes.render()


class SpeakerEnv(_OnePlayerEnv):
    """`refgame/Speaker-v0`: describe the target to a listener.

    Args:
        dataset: A dataset, its name or a folder.
        listener: An object with `listen(view)`, or a function `ask(rounds, texts)`.
        **options: The fields of `Options`.
    """

    def __init__(
        self,
        dataset: DatasetLike = "photobook",
        *,
        listener: Listens | Ask | None = None,
        **options: Any,
    ) -> None:
        super().__init__(WithPartner(SPEAKER, listener, dataset, options))


class ListenerEnv(_OnePlayerEnv):
    """`refgame/Listener-v0`: find what a speaker means.

    Args:
        dataset: A dataset, its name or a folder.
        speaker: An object with `speak(view)`. By default, the dataset's own speakers.
        **options: The fields of `Options`.
    """

    def __init__(
        self, dataset: DatasetLike = "photobook", *, speaker: Speaks | None = None, **options: Any
    ) -> None:
        super().__init__(WithPartner(LISTENER, speaker, dataset, options))
