"""One observation space and one action space for both players, as SuperSuit requires."""

import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, MultiDiscrete
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

from refgame_env.envs.observations import Arrays
from refgame_env.game.state import LISTENER, SPEAKER
from refgame_env.support.errors import RefgameError, brief


class EqualSpaces(BaseParallelWrapper):
    """Observations have both roles' keys and `is_speaker`; an action is token ids, then a choice.

    The other role's keys hold their lowest value, and its part of an action is ignored. Each role's
    own kind of action works too.

    SuperSuit makes its environments by copying one. So a copy that is reset without a seed before
    it has taken a step draws a seed of its own, rather than play the same rounds as the others.

    Args:
        env: A parallel environment.
    """

    _is_fresh_copy = False

    def __init__(self, env: ParallelEnv) -> None:
        if not isinstance(env, ParallelEnv):
            raise RefgameError(f"EqualSpaces wraps a parallel_env(), not {brief(env)}")
        super().__init__(env)
        seen: list[Any] = [env.observation_space(agent) for agent in (SPEAKER, LISTENER)]
        done: list[Any] = [env.action_space(agent) for agent in (SPEAKER, LISTENER)]
        self._boxes = {**seen[0], **seen[1], "is_speaker": Box(0, 1, (1,), np.int64)}
        self._sizes = np.append(done[0].nvec, done[1].n)
        self.observation_spaces = dict.fromkeys(env.possible_agents, Dict(self._boxes))
        self.action_spaces = {agent: MultiDiscrete(self._sizes) for agent in env.possible_agents}

    def __getattr__(self, name: str) -> Any:
        if name == "env":  # not yet set while unpickling, and looking inside it would recurse
            raise AttributeError(name)
        return super().__getattr__(name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _is_fresh_copy=True)

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is None and self._is_fresh_copy:
            seed = secrets.randbits(63)
        self._is_fresh_copy = False
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._widen(observations), infos

    def step(self, actions: Any) -> Any:
        self._is_fresh_copy = False
        if isinstance(actions, Mapping):  # anything else is the environment's to refuse
            actions = {agent: self._narrow(agent, action) for agent, action in actions.items()}
        observations, *outcome = self.env.step(actions)
        return self._widen(observations), *outcome

    def _widen(self, observations: dict[str, Arrays]) -> dict[str, Arrays]:
        for agent, own in observations.items():
            own |= {name: box.low.copy() for name, box in self._boxes.items() if name not in own}
            own["is_speaker"] = np.array([agent == SPEAKER], np.int64)
        return observations

    def _narrow(self, agent: str, action: Any) -> Any:
        is_array = isinstance(action, list | tuple) or getattr(action, "ndim", 0) == 1
        if not is_array or len(action) != len(self._sizes):
            return action
        return action[:-1] if agent == SPEAKER else action[-1]
