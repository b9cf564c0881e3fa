"""Natively batched Gymnasium environments. A step is a round at every table.

The tables share one stream of rounds, dealt across them in order, and their episodes end together.
"""

from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from refgame_env.envs.observations import Observation
from refgame_env.envs.options import RENDER_MODES, DatasetLike
from refgame_env.envs.seats import ListenerSeat, Seat, SpeakerSeat
from refgame_env.rules import Ask, Listens, Speaks
from refgame_env.support.collector import collector_paused
from refgame_env.support.errors import RefgameError, require_integer


class Row(Mapping[str, NDArray[Any]]):
    """One table's part of a batched observation.

    Gymnasium wants a final observation per table, and building that many dicts would take longer
    than the rest of the step. This looks its values up when they are read.
    """

    __slots__ = ("_batch", "_table")

    def __init__(self, batch: Observation, table: int) -> None:
        self._batch, self._table = batch, table

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._batch[name][self._table]

    def __iter__(self) -> Iterator[str]:
        return iter(self._batch)

    def __len__(self) -> int:
        return len(self._batch)


@collector_paused()  # its full collections can cost more than the game
def _rows(batch: Observation, count: int) -> NDArray[np.object_]:
    return np.fromiter(map(Row, repeat(batch), range(count)), object, count)


class SeatVectorEnv(VectorEnv[Observation, Any, NDArray[Any]]):
    metadata = {  # noqa: RUF012
        "render_modes": list(RENDER_MODES),
        "render_fps": 1,
        "autoreset_mode": AutoresetMode.SAME_STEP,
    }

    def __init__(self, seat: Seat) -> None:
        self.seat = seat
        self.dataset = seat.dataset
        self.num_envs = require_integer("num_envs", seat.game.tables, least=1)
        self.single_observation_space = seat.observation_space
        self.single_action_space = seat.action_space
        self.observation_space = batch_space(seat.observation_space, self.num_envs)
        self.action_space = batch_space(seat.action_space, self.num_envs)
        self.render_mode = seat.game.options.render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if not np.all((options or {}).get("reset_mask", True)):
            raise RefgameError("the tables' episodes begin together; leave out reset_mask")
        self.seat.reset(seed)
        super().reset(seed=None if seed is None else int(seed))
        return self.seat.observe(), {}

    def step(
        self, actions: Any
    ) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        rewards = self.seat.step(actions)
        terminated = np.full(self.num_envs, self.seat.game.finished)
        infos: dict[str, Any] = {}
        if self.seat.game.finished:
            infos = {
                "final_obs": _rows(self.seat.observe(), self.num_envs),
                "_final_obs": terminated.copy(),
                "final_info": {},
                "_final_info": terminated.copy(),
            }
            self.seat.next_episode()
        return self.seat.observe(), rewards, terminated, np.zeros_like(terminated), infos

    def render(self) -> tuple[Any, ...]:
        """The round that the last step played at each table."""
        return tuple(self.seat.render(table) for table in range(self.num_envs))


class SpeakerVectorEnv(SeatVectorEnv):
    """`num_envs` games of `refgame/Speaker-v0`; `listener` acts once for them all."""

    def __init__(
        self,
        dataset: DatasetLike = "photobook",
        *,
        num_envs: int,
        listener: Listens | Ask | None = None,
        **options: Any,
    ) -> None:
        super().__init__(SpeakerSeat(dataset, listener, options, num_envs))


class ListenerVectorEnv(SeatVectorEnv):
    """`num_envs` games of `refgame/Listener-v0`; `speaker` acts once for them all."""

    def __init__(
        self,
        dataset: DatasetLike = "photobook",
        *,
        num_envs: int,
        speaker: Speaks | None = None,
        **options: Any,
    ) -> None:
        super().__init__(ListenerSeat(dataset, speaker, options, num_envs))
