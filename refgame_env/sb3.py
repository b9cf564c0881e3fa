"""The batched environments as stable-baselines3 `VecEnv`s. Importing this imports torch."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from refgame_env.envs.observations import Arrays
from refgame_env.envs.options import DatasetLike
from refgame_env.envs.vector import ListenerVectorEnv, OnePlayerVectorEnv, SpeakerVectorEnv
from refgame_env.game.players import Ask, Listens, Speaks
from refgame_env.support.collector import collector_paused


class _OnePlayerVecEnv(VecEnv):
    """There is one batched environment behind all the indices, so they share its attributes."""

    def __init__(self, env: OnePlayerVectorEnv) -> None:
        self.env = env
        self.dataset = env.dataset
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Arrays:
        observation, _ = self.env.reset(seed=self._seeds[0])  # one stream takes one seed
        self._reset_seeds()
        self._reset_options()
        return observation

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, terminated, truncated, extra = self.env.step(self._actions)
        with collector_paused():
            infos: list[dict[str, Any]] = [{"TimeLimit.truncated": t} for t in truncated.tolist()]
            for info, final in zip(infos, extra.get("final_obs", ()), strict=False):
                info["terminal_observation"] = final.copy()
        return observation, rewards.astype(np.float32), terminated | truncated, infos

    def get_images(self) -> tuple[NDArray[np.uint8], ...]:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self.env, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        result = getattr(self.env, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


class SpeakerVecEnv(_OnePlayerVecEnv):
    """`SpeakerVectorEnv`, with the same parameters, for stable-baselines3."""

    def __init__(
        self,
        dataset: DatasetLike = "photobook",
        *,
        num_envs: int,
        listener: Listens | Ask | None = None,
        **options: Any,
    ) -> None:
        super().__init__(SpeakerVectorEnv(dataset, num_envs=num_envs, listener=listener, **options))


class ListenerVecEnv(_OnePlayerVecEnv):
    """`ListenerVectorEnv`, with the same parameters, for stable-baselines3."""

    def __init__(
        self,
        dataset: DatasetLike = "photobook",
        *,
        num_envs: int,
        speaker: Speaks | None = None,
        **options: Any,
    ) -> None:
        super().__init__(ListenerVectorEnv(dataset, num_envs=num_envs, speaker=speaker, **options))
