"""What every environment shares: a `Game` that is dealt episodes, and observed as arrays."""

import secrets
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.dataset import Dataset
from refgame_env.envs.observations import Answers, Arrays, Observation, Packed, Packer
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
        self._last: Any = None  # the state of the latest finished round
        self._offered = Answers()  # what agents have answered through `act` in this turn
        self._learners = Answers()  # those of this round's agents that are owed feedback
        # This round's texts, packed when they are first observed.
        self._previous: Packed | None = None
        self._heard: Packed | None = None

        self._pictures = picture_table(self.dataset.gallery, options)
        self._packer = Packer(self.dataset)
        self._silence = self._pack([""] * self._size)
        scalar = (1,) if num_envs is None else (num_envs, 1)
        self._no, self._yes = np.zeros(scalar, np.int64), np.ones(scalar, np.int64)
        self._rows = np.arange(self._size).reshape(scalar)  # copies a column into that shape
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
        self._deal(rounds)

    def swap(self) -> None:
        """Begin the round in play again, between new partners."""
        self.require_turn()
        self.game.reset()
        self._deal(self.game.state.rounds)
        self._is_swapped = True

    def require_turn(self) -> str:
        if self.game.turn is None:
            raise RefgameError("no episode is in progress; call reset() before step()")
        return self.game.turn

    def step(self, action: Action | None = None) -> None:
        """Make a checked move. Agents that `act`ed in this round get their feedback at its end."""
        game = self.game
        if self._offered:
            action = self._take_answers(action)
        game.advance(action, self._learners)
        self._offered = Answers()  # a late answer to this turn must not count for the next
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

    def observe(self, role: str) -> Arrays:
        """What `role` sees now, in arrays that are the caller's to keep."""
        if not self._is_seeded:
            raise RefgameError("there is nothing to observe yet; call reset() first")
        state, is_my_turn = self.game.state, role == self.game.turn
        # Spelled out because this is most of a step's time, and a loop is slower.
        if role == SPEAKER:
            rounds, rows, last = state.rounds, self._rows, self._last
            if self._previous is None:
                self._previous = self._pack(rounds.previous.tolist())
            encoded, tokens = self._previous
            if not (self.num_envs and self.is_over):  # else nothing looks at this batch again
                encoded, tokens = encoded.copy(), tokens.copy()
            seen = {
                "my_turn": (self._yes if is_my_turn else self._no).copy(),
                "gallery": self._tag.copy(),
                "images": self._images.copy(),
                "round": rounds.ids[rows],
                "target": rounds.target[rows],
                "domain": rounds.domain[rows],
                "mention": rounds.mention[rows],
                "key": rounds.keys[rows],
                "previous_bytes": encoded,
                "previous_tokens": tokens,
                "last_choice": last.choices[rows],
                "last_round": last.rounds.ids[rows],
            }
        else:
            if self._heard is None and state.utterances is not None:
                self._heard = self._hear(state.utterances)
            encoded, tokens = self._heard or self._silence
            seen = {
                "my_turn": (self._yes if is_my_turn else self._no).copy(),
                "gallery": self._tag.copy(),
                "images": self._images.copy(),
                "utterance_bytes": encoded.copy(),
                "utterance_tokens": tokens.copy(),
            }
        if self._pictures is not None:
            seen[self.options.observation] = self._pictures.take(self._images, 0)
        if self._games:
            assert state.rounds.repetition is not None
            seen["repetition"] = state.rounds.repetition[self._rows]
            seen["last_target"] = self._last.rounds.target[self._rows]
            seen["last_choice"] = self._last.choices[self._rows]

        may_act = is_my_turn and self.num_envs is None
        if not may_act and state.history is None:
            return seen
        observation, said = Observation(seen), state.utterances
        observation.history = state.history and tuple(state.history)
        observation.answers = self._offered if may_act else None
        observation.is_lost = may_act and said is not None and said.errors is not None
        observation.gallery, observation.is_swapped = self.game.gallery, self._is_swapped
        return observation

    def render(self, row: int = 0) -> NDArray[np.uint8] | str | None:
        return render(self.options.render_mode, self.dataset, self.shown, row)

    def _take_answers(self, action: Action | None) -> Action | None:
        """The whole answer behind `action`, with its errors and replies, if `act` gave one."""
        role = SPEAKER if self.game.turn == SPEAKER else LISTENER
        for agent, answer in self._offered:
            if learns(agent) and not any(agent is known for _, known in self._learners):
                self._learners.append((role, agent))
            if isinstance(answer, Utterances):
                if isinstance(action, Utterances) and answer.texts == action.texts:
                    action = answer
            elif isinstance(action, np.ndarray) and answer.choices.clip(0) == action:
                action = answer
        return action

    def _deal(self, rounds: Rounds) -> None:
        self.game.deal(rounds)
        self._images = rounds.images if self.num_envs else rounds.images[0]
        self._previous = self._heard = None
        self._is_swapped = False
        self._offered = Answers()
        if self._learners:
            self._learners = Answers()

    def _pack(self, texts: list[str]) -> Packed:
        return self._packer.pack(texts) if self.num_envs else self._packer.pack_one(texts[0])

    def _hear(self, said: Utterances) -> Packed:
        if said.tokens is not None and self.num_envs is None:
            return self._packer.pack_tokens(said.tokens[0].tolist())
        return self._pack(said.texts)

    def _seed(self, seed: int) -> None:
        self._is_seeded = True
        if self._games:
            self._games.restart(seed)
        else:
            self._rounds = RoundStream(self._split, seed)
        # Only a seed clears the last round: an agent first sees its outcome in the next episode.
        nothing = np.full(self._size, -1)
        rounds = replace(self._split[:1], ids=nothing, target=nothing)
        self._last = State(rounds, None, None, choices=nothing)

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
