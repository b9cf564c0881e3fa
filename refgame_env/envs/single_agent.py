"""The game for one learning player, as Gymnasium environments. A step is a round."""

from typing import Any

import gymnasium

from refgame_env.envs.observations import Observation
from refgame_env.envs.options import RENDER_MODES, DatasetLike
from refgame_env.envs.seats import ListenerSeat, Seat, SpeakerSeat
from refgame_env.rules import Ask, Listens, Speaks


class _SeatEnv(gymnasium.Env[Observation, Any]):
    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 1}  # noqa: RUF012

    def __init__(self, seat: Seat) -> None:
        self.seat = seat
        self.dataset = seat.dataset
        self.observation_space = seat.observation_space
        self.action_space = seat.action_space
        self.render_mode = seat.game.options.render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self.seat.reset(seed)
        super().reset(seed=None if seed is None else int(seed))
        return self.seat.observe(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        reward = self.seat.step(action)
        return self.seat.observe(), reward, self.seat.game.finished, False, {}

    def render(self) -> Any:
        """The round that the last step played."""
        return self.seat.render()


class SpeakerEnv(_SeatEnv):
    """`refgame/Speaker-v0`: describe the target to `listener`."""

    def __init__(
        self,
        dataset: DatasetLike = "photobook",
        *,
        listener: Listens | Ask | None = None,
        **options: Any,
    ) -> None:
        super().__init__(SpeakerSeat(dataset, listener, options))


class ListenerEnv(_SeatEnv):
    """`refgame/Listener-v0`: find what `speaker` means; by default, the dataset's own speakers."""

    def __init__(
        self, dataset: DatasetLike = "photobook", *, speaker: Speaks | None = None, **options: Any
    ) -> None:
        super().__init__(ListenerSeat(dataset, speaker, options))
