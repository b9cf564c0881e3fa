"""What every environment shares: a `Game` that is dealt episodes, and observed as arrays."""

import secrets
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.dataset import Dataset
from refgame_env.envs.observations import Answers, Observation, Packed, Packer
from refgame_env.envs.options import Options
from refgame_env.envs.rendering import render
from refgame_env.game.driver import Game
from refgame_env.game.players import learns
from refgame_env.game.rounds import Rounds
from refgame_env.game.schedule import GameStream, RoundStream
from refgame_env.game.state import LISTENER, SPEAKER, Action, State, reward
from refgame_env.game.utterances import Utterances
from refgame_env.spaces import picture_table
from refgame_env.support.errors import RefgameError, require_integer


class Episodes:
    """`reset`, then a `step` for each turn, and `next_round` after a round until `is_over`.

    Args:
        dataset: What is played.
        options: The environment's.
        num_envs: How many episodes are played in step. None is one, observed without a batch axis.
    """

    def __init__(self, dataset: Dataset, options: Options, num_envs: int | None = None) -> None:
        self.dataset, self.options, self.num_envs = dataset, options, num_envs
        self.game = Game(dataset.gallery, recall=options.previous != "none")
        self.is_over = False
        """Whether the episode's last round has been played."""
        self.shown: State | None = None
        """What `render` shows: the round of the last step."""

        self._size = 1 if num_envs is None else require_integer("num_envs", num_envs, least=1)
        self._split = self._load_split()
        self._length = self._count_rounds()
        self._games: GameStream | None = None
        if options.plays_games(self.dataset):
            self._games = GameStream(self._split, 0, options.repetitions)
        self._is_seeded = False
        self._learners = Answers()

        self._pictures = picture_table(self.dataset.gallery, options)
        self._packer = Packer(self.dataset)
        self._silence = self._pack([""] * self._size)
        scalar = (1,) if num_envs is None else (num_envs, 1)
        self._no, self._yes = np.zeros(scalar, np.int64), np.ones(scalar, np.int64)
        self._tag = np.full(scalar, self.dataset.gallery.tag)

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode. Without a seed, the stream of rounds goes on."""
        is_first = not self._is_seeded
        if seed is not None or is_first:
            self._seed(secrets.randbits(63) if seed is None else require_integer("seed", seed, 0))
        if self._games:
            self._steps = self._games.take(self._size)
            self._length = len(self._steps)
        elif self.options.rounds_per_episode == "all":
            self._rounds.finish_pass()
        # A partner that was reset for each one-round episode could never learn.
        if is_first or self._games or self._length > 1 or self.options.previous == "own":
            self.game.reset()
        self._played, self.is_over = 0, False
        self.next_round()

    def next_round(self) -> None:
        if self._games:
            rounds = self._steps[self._played]
        else:
            rounds = self._rounds.take(self._size)
            if self.options.previous == "own":
                rounds = replace(rounds, game=np.arange(self._size))
        self.game.deal(rounds)
        self._forget_round()

    def swap(self) -> None:
        """Begin the round in play again, between new partners."""
        self.require_turn()
        self.game.swap()
        self._forget_round()

    def require_turn(self) -> str:
        if self.game.turn is None:
            raise RefgameError("no episode is in progress; call reset() before step()")
        return self.game.turn

    def step(self, action: Action | None = None) -> None:
        """`Game.step`, for which the agents that `act`ed in this round are learners."""
        game = self.game
        if self._offered:
            action = self._take_answers(action)
        game.step(action, self._learners)
        self._heard = self._offered = None
        if game.turn is None:
            self._last = game.state
            self._played += 1
            self.is_over = self._played == self._length

    def rewards(self) -> Any:
        """Of the round just played: [B], or a single episode's float."""
        last = self._last
        if self.num_envs is None:
            return reward(last.rounds.target.item(), last.choices.item())
        return last.rewards

    @property
    def is_cut(self) -> NDArray[np.bool_]:
        """[B] which of the episodes are games that end early, with the shortest of their batch."""
        return self._games.is_cut if self._games else np.zeros(self._size, bool)

    def observe(self, role: str) -> Observation:
        """What `role` sees now, in arrays that are the caller's to keep."""
        if not self._is_seeded:
            raise RefgameError("there is nothing to observe yet; call reset() first")
        state, last, is_single = self.game.state, self._last, self.num_envs is None
        rounds, is_my_turn = state.rounds, role == self.game.turn
        images = (rounds.images[0] if is_single else rounds.images).copy()
        # Spelled out because this is most of a step's time, and a loop is slower.
        column = np.ndarray.copy if is_single else _as_column
        seen = Observation()
        seen["my_turn"] = (self._yes if is_my_turn else self._no).copy()
        seen["gallery"] = self._tag.copy()
        seen["images"] = images
        if role == SPEAKER:
            self._previous = text = self._previous or self._pack(rounds.previous.tolist())
            seen["round"] = column(rounds.ids)
            seen["target"] = column(rounds.target)
            seen["domain"] = column(rounds.domain)
            seen["mention"] = column(rounds.mention)
            seen["key"] = column(rounds.keys)
            seen["previous_bytes"] = text[0].copy()
            seen["previous_tokens"] = text[1].copy()
            seen["last_choice"] = column(last.choices)
            seen["last_round"] = column(last.rounds.ids)
        else:
            text = self._silence
            if state.utterances is not None:
                self._heard = text = self._heard or self._pack(state.utterances.texts)
                if state.utterances.errors and is_single:
                    seen.is_lost = True
            seen["utterance_bytes"] = text[0].copy()
            seen["utterance_tokens"] = text[1].copy()
        if self._pictures is not None:
            seen[self.options.observation] = self._pictures.take(images, 0)

        if state.history is not None:
            seen.history = tuple(state.history)
            if rounds.repetition is not None:
                seen["repetition"] = column(rounds.repetition)
                seen["last_target"] = column(last.rounds.target)
                seen["last_choice"] = column(last.choices)
        if is_my_turn and is_single:
            if self._offered is None:
                self._offered = Answers()
            seen.answers = self._offered
        return seen

    def render(self, row: int = 0) -> NDArray[np.uint8] | str | None:
        return render(self.options.render_mode, self.dataset, self.shown, row)

    def _take_answers(self, action: Action | None) -> Action | None:
        """Note who learns from this round. An answer has more than its action, such as errors."""
        role = SPEAKER if self.game.turn == SPEAKER else LISTENER
        for agent, answer in self._offered or ():
            if learns(agent) and not any(agent is known for _, known in self._learners):
                self._learners.append((role, agent))
            if isinstance(answer, Utterances):
                if isinstance(action, Utterances) and answer.texts == action.texts:
                    action = answer
            elif isinstance(action, np.ndarray) and answer.choices.clip(0) == action:
                action = answer
        return action

    def _forget_round(self) -> None:
        self._previous: Packed | None = None
        self._heard: Packed | None = None
        self._offered: Answers | None = None
        if self._learners:
            self._learners = Answers()

    def _pack(self, texts: list[str]) -> Packed:
        return self._packer.pack(texts) if self.num_envs else self._packer.pack_one(texts[0])

    def _seed(self, seed: int) -> None:
        self._is_seeded = True
        if self._games:
            self._games.restart(seed)
        else:
            self._rounds = RoundStream(self._split, seed)
        # Otherwise kept across episodes, as a loop never shows an agent the final observation.
        nothing = np.full(self._size, -1)
        rounds = replace(self._split[:1], ids=nothing, target=nothing)
        self._last: Any = State(rounds, None, None, choices=nothing)

    def _load_split(self) -> Rounds:
        split, domain = self.options.split, self.options.domain
        rounds = self.dataset.split(split, domain)
        if not len(rounds):
            raise RefgameError(f"the split {split!r} has no rounds of the domain {domain!r}")
        return rounds if self.options.previous == "human" else rounds.without_previous()

    def _count_rounds(self) -> int:
        if self.options.rounds_per_episode != "all":
            return self.options.rounds_per_episode or 1
        if len(self._split) % self._size:
            raise RefgameError(
                f'rounds_per_episode="all" shares {len(self._split)} rounds among the '
                f"environments, so num_envs must divide that; {self._size} does not"
            )
        return len(self._split) // self._size


def _as_column(values: NDArray[np.int64]) -> NDArray[np.int64]:
    return values[:, None].copy()
