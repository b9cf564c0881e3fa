"""The game for two learning players, in PettingZoo's parallel and turn-taking (AEC) forms."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Space
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv

from refgame_env import spaces
from refgame_env.envs.actions import parse_choices, parse_utterances
from refgame_env.envs.episodes import Episodes
from refgame_env.envs.observations import Arrays
from refgame_env.envs.options import RENDER_MODES, DatasetLike, Options
from refgame_env.game.state import LISTENER, SPEAKER
from refgame_env.support.errors import RefgameError, brief, require_integer, require_one_of


class _TwoPlayers:
    """What the two forms share: all but how they hand out the results of a turn."""

    def __init__(
        self, dataset: DatasetLike = "photobook", *, max_cycles: int | None = None, **options: Any
    ) -> None:
        parsed = Options.parse(options)
        self.dataset = parsed.load(dataset)
        if max_cycles is not None:
            require_integer("max_cycles", max_cycles, least=1)
            # PettingZoo expects `max_cycles` alone to decide how long an episode is.
            if parsed.rounds_per_episode is None and not parsed.plays_games(self.dataset):
                parsed = replace(parsed, rounds_per_episode=sys.maxsize)
        self.episodes = Episodes(self.dataset, parsed)
        self.max_cycles = max_cycles
        self.render_mode = parsed.render_mode
        self.metadata = {
            "name": f"{self.dataset.name}_v0",
            "render_modes": list(RENDER_MODES),
            "render_fps": 1,
            "is_parallelizable": False,  # within a cycle, the listener needs the speaker's action
        }
        self.possible_agents = [SPEAKER, LISTENER]
        self.agents: list[str] = []
        self.observation_spaces: dict[str, Space[Any]] = {
            agent: spaces.observation_space(agent, self.dataset, parsed)
            for agent in self.possible_agents
        }
        self.action_spaces = {
            agent: spaces.action_space(agent, self.dataset) for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> Space[Any]:
        require_one_of("agent", agent, self.possible_agents)
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        require_one_of("agent", agent, self.possible_agents)
        return self.action_spaces[agent]

    def render(self) -> NDArray[np.uint8] | str | None:
        """The round that the last step played."""
        return self.episodes.render()

    def close(self) -> None:
        """There is nothing to release."""

    def _begin(self, seed: int | None) -> None:
        self.episodes.reset(seed)
        self.episodes.shown = self.episodes.game.state
        self.agents = [SPEAKER, LISTENER]
        self._cycles = 0

    def _take_turn(self, action: Any, ends_cycle: bool) -> tuple[float, bool, bool]:
        """Play the action of whoever is to act. Returns the reward, terminated and truncated."""
        episodes, game, reward = self.episodes, self.episodes.game, 0.0
        if game.turn == SPEAKER:
            episodes.step(parse_utterances(action, self.dataset, None))
        else:
            episodes.step(parse_choices(action, self.dataset, None))
            reward = episodes.rewards()
        episodes.shown = game.state
        self._cycles += ends_cycle
        terminated = episodes.is_over
        truncated = not terminated and self._cycles == self.max_cycles
        if truncated:
            game.turn = None
        elif game.turn is None and not terminated:
            episodes.next_round()
        if self.render_mode == "human":
            self.render()
        return reward, terminated, truncated


class ReferenceParallelEnv(_TwoPlayers, ParallelEnv):
    """A round takes two steps, the speaker's and the listener's.

    Args:
        dataset: A dataset, its name or a folder.
        max_cycles: Truncates an episode after this many steps.
        **options: The fields of `Options`.
    """

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Arrays], dict[str, dict[str, Any]]]:
        self._begin(seed)
        return self._observe(), {SPEAKER: {}, LISTENER: {}}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[
        dict[str, Arrays],
        dict[str, float],
        dict[str, bool],
        dict[str, bool],
        dict[str, dict[str, Any]],
    ]:
        """The idle player's action is ignored, and may be left out."""
        turn = self.episodes.require_turn()
        if not isinstance(actions, (dict, Mapping)) or turn not in actions:
            raise RefgameError(
                f"step() needs a dict with an action for {turn}, not {brief(actions)}"
            )
        reward, terminated, truncated = self._take_turn(actions[turn], ends_cycle=True)
        if terminated or truncated:
            self.agents = []
        return (
            self._observe(),
            {SPEAKER: reward, LISTENER: reward},
            {SPEAKER: terminated, LISTENER: terminated},
            {SPEAKER: truncated, LISTENER: truncated},
            {SPEAKER: {}, LISTENER: {}},
        )

    def swap_partner(self) -> dict[str, Arrays]:
        """Go on with the game as new partners, without its history. Returns new observations."""
        self.episodes.swap()
        return self._observe()

    def _observe(self) -> dict[str, Arrays]:
        return {SPEAKER: self.episodes.observe(SPEAKER), LISTENER: self.episodes.observe(LISTENER)}


class ReferenceAECEnv(_TwoPlayers, AECEnv):
    """The speaker and the listener act in turn.

    Args:
        dataset: A dataset, its name or a folder.
        max_cycles: Truncates an episode after this many rounds.
        **options: The fields of `Options`.
    """

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._begin(seed)
        self.agent_selection = SPEAKER
        self._cumulative_rewards = {SPEAKER: 0.0, LISTENER: 0.0}
        self._record(0.0, terminated=False, truncated=False)

    def observe(self, agent: str) -> Arrays:
        require_one_of("agent", agent, self.possible_agents)
        return self.episodes.observe(agent)

    def step(self, action: Any) -> None:
        if self.agents and self.episodes.game.turn is None:
            if action is not None:
                raise RefgameError("the episode is over, so the only action left is None")
            self._retire()
            return
        agent = self.episodes.require_turn()
        outcome = self._take_turn(action, ends_cycle=agent == LISTENER)
        self._cumulative_rewards[agent] = 0.0
        self._record(*outcome)
        self.agent_selection = LISTENER if agent == SPEAKER else SPEAKER

    def swap_partner(self) -> None:
        """Go on with the game as new partners, without its history."""
        self.episodes.swap()
        self.agent_selection = SPEAKER

    def _retire(self) -> None:
        """The selected player leaves an episode that is over, as in `AECEnv._was_dead_step`."""
        agent = self.agent_selection
        self.agents.remove(agent)
        del self.rewards[agent], self._cumulative_rewards[agent], self.infos[agent]
        del self.terminations[agent], self.truncations[agent]
        for other in self.agents:
            self.agent_selection, self.rewards[other] = other, 0.0

    def _record(self, reward: float, terminated: bool, truncated: bool) -> None:
        self.rewards = {SPEAKER: reward, LISTENER: reward}
        self.terminations = {SPEAKER: terminated, LISTENER: terminated}
        self.truncations = {SPEAKER: truncated, LISTENER: truncated}
        self.infos: dict[str, dict[str, Any]] = {SPEAKER: {}, LISTENER: {}}
        if reward:
            self._accumulate_rewards()
