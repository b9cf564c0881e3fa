"""Natively batched Gymnasium environments. A step is a round in each of `num_envs` episodes.

The episodes share one stream of rounds, dealt across them in order, and end together.
"""

from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from refgame_env.envs.observations import Arrays
from refgame_env.envs.options import RENDER_MODES, DatasetLike
from refgame_env.envs.single_agent import WithPartner
from refgame_env.game.players import Ask, Listens, Speaks
from refgame_env.game.state import LISTENER, SPEAKER
from refgame_env.support.collector import collector_paused
from refgame_env.support.errors import RefgameError, require_integer


class FinalObservation(Mapping[str, NDArray[Any]]):
    """One row of a batched observation.

    Gymnasium wants a final observation per episode, and building that many dicts would take longer
    than the rest of the step. This looks its values up when they are read.
    """

    __slots__ = ("_batch", "_row")

    def __init__(self, batch: Arrays, row: int) -> None:
        self._batch, self._row = batch, row

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._batch[name][self._row]

    def __iter__(self) -> Iterator[str]:
        return iter(self._batch)

    def __len__(self) -> int:
        return len(self._batch)

    def copy(self) -> Arrays:
        row = self._row
        return {name: column[row] for name, column in self._batch.items()}


@collector_paused()  # its full collections can cost more than the game
def _rows(batch: Arrays, count: int) -> NDArray[np.object_]:
    return np.fromiter(map(FinalObservation, repeat(batch), range(count)), object, count)


class OnePlayerVectorEnv(VectorEnv[Arrays, Any, NDArray[Any]]):
    metadata = {  # noqa: RUF012
        "render_modes": list(RENDER_MODES),
        "render_fps": 1,
        "autoreset_mode": AutoresetMode.SAME_STEP,
    }

    def __init__(self, episodes: WithPartner) -> None:
        self.episodes = episodes
        self.dataset = episodes.dataset
        self.num_envs = require_integer("num_envs", episodes.num_envs, least=1)
        self.single_observation_space = episodes.observation_space
        self.single_action_space = episodes.action_space
        self.observation_space = batch_space(episodes.observation_space, self.num_envs)
        self.action_space = batch_space(episodes.action_space, self.num_envs)
        self.render_mode = episodes.options.render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        if not np.all((options or {}).get("reset_mask", True)):
            raise RefgameError("the episodes begin together; leave out reset_mask")
        self.episodes.reset(seed)
        self.episodes.shown = self.episodes.game.state
        super().reset(seed=None if seed is None else int(seed))
        return self._observe(), {}

    def step(
        self, actions: Any
    ) -> tuple[Arrays, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        episodes, count = self.episodes, self.num_envs
        rewards = episodes.play(actions)
        if not episodes.is_over:
            return self._observe(), rewards, np.zeros(count, bool), np.zeros(count, bool), {}
        truncated, ended = episodes.is_cut, np.ones(count, bool)
        infos = {
            "final_obs": _rows(self._observe(), count),
            "_final_obs": ended,
            "final_info": {},
            "_final_info": ended.copy(),
        }
        episodes.reset()
        return self._observe(), rewards, ~truncated, truncated, infos

    def swap_partner(self, partner: Any) -> Arrays:
        """Go on with the games with a new partner, and no history. Returns a new observation."""
        return self.episodes.swap_partner(partner)

    def render(self) -> tuple[Any, ...]:
        """The round that the last step played in each episode."""
        return tuple(self.episodes.render(row) for row in range(self.num_envs))

    def _observe(self) -> Arrays:
        return self.episodes.observe(self.episodes.role)


class SpeakerVectorEnv(OnePlayerVectorEnv):
    """Many episodes of `refgame/Speaker-v0` at once.

    Args:
        dataset: A dataset, its name or a folder.
        num_envs: How many.
        listener: An object with `listen(view)`, or a function `ask(rounds, texts)`. It acts once
            for them all.
        **options: The fields of `Options`.
    """

    def __init__(
        self,
        dataset: DatasetLike = "photobook",
        *,
        num_envs: int,
        listener: Listens | Ask | None = None,
        **options: Any,
    ) -> None:
        super().__init__(WithPartner(SPEAKER, listener, dataset, options, num_envs))


class ListenerVectorEnv(OnePlayerVectorEnv):
    """Many episodes of `refgame/Listener-v0` at once.

    Args:
        dataset: A dataset, its name or a folder.
        num_envs: How many.
        speaker: An object with `speak(view)`, which acts once for them all. By default, the
            dataset's own speakers.
        **options: The fields of `Options`.
    """

    def __init__(
        self,
        dataset: DatasetLike = "photobook",
        *,
        num_envs: int,
        speaker: Speaks | None = None,
        **options: Any,
    ) -> None:
        super().__init__(WithPartner(LISTENER, speaker, dataset, options, num_envs))
