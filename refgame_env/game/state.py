"""The state of a game in progress, which every environment shares.

A game is played at one table, or at B tables in step. The same code serves both: it indexes the
dealt rounds with an integer or with a slice, so a single table's arrays have no batch axis.
"""

import secrets
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refgame_env import rules
from refgame_env.envs.actions import SaidTokens
from refgame_env.envs.observations import Observation
from refgame_env.envs.options import DatasetLike, Options
from refgame_env.envs.packing import Packed, Packer, previous_records
from refgame_env.game.dealer import Dealer
from refgame_env.game.own_mentions import OwnMentions
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.spaces import LISTENER, SPEAKER, picture_table
from refgame_env.support.errors import RefgameError, require_integer

_BLOCK = 256  # rounds dealt at once: one costs nearly as much as hundreds


@dataclass(slots=True)
class Hand:
    """The round at each table, and how far it has got."""

    block: Rounds
    rows: slice
    utterances: Utterances | None = None
    choices: NDArray[np.int64] | None = None

    @property
    def rounds(self) -> Rounds:
        return self.block[self.rows]


class Game:
    """`reset`, then `say`, `choose` and, unless that finished the episode, `next_round`."""

    def __init__(self, dataset: DatasetLike, options: Options, tables: int | None = None) -> None:
        self.dataset = options.load(dataset)
        self.options = options
        self.tables = tables
        self.hand: Hand | None = None
        self.turn: str | None = None
        """Who acts next: nobody before the first reset or after the episode."""

        self._size = 1 if tables is None else require_integer("num_envs", tables, least=1)
        self._split = self._load_split()
        self._episode_length = self._count_rounds()
        self._pictures = picture_table(self.dataset.gallery, options)
        self._packer = Packer(self.dataset)
        self._previous = None
        if options.previous == "human":
            self._previous = previous_records(self.dataset, self.dataset.split_name(options.split))
        self._dealer: Dealer | None = None

        scalar = (1,) if tables is None else (tables, 1)
        self._nothing, self._no, self._yes = (np.full(scalar, n) for n in (-1, 0, 1))
        self._tag = np.full(scalar, self.dataset.gallery.tag)
        self._silence = self._hear(Utterances([""] * self._size))

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode. Without a seed, the stream of rounds goes on."""
        if seed is not None:
            self._restart(require_integer("seed", seed, least=0), visit=0)
        elif self._dealer is None:
            self._restart(secrets.randbits(63), visit=0)
        elif self.options.rounds_per_episode == "all" and self._dealt % len(self._split):
            # An episode was cut short: what is left of its pass would not be the whole split.
            self._restart(self._dealer.seed, visit=self._dealt // len(self._split) + 1)
        self._played = 0
        self._own = OwnMentions() if self.options.previous == "own" else None
        self.next_round()

    def next_round(self) -> None:
        if self._cursor == len(self._block):
            self._deal_block()
        start = self._cursor
        self._cursor += self._size
        self._dealt += self._size
        self.hand = hand = Hand(self._block, slice(start, self._cursor))
        columns, at = self._columns, start if self.tables is None else hand.rows
        if self._own:
            hand.block, hand.rows = self._own.recall(hand.rounds), slice(None)
            columns, at = self._speaker_columns(hand.block), 0 if self.tables is None else hand.rows
        self._speaker_sees = {name: column[at] for name, column in columns.items()}
        self._heard = self._silence
        self.turn = SPEAKER

    def require_turn(self, role: str | None = None) -> Hand:
        """The hand in play, provided that someone, or `role`, is to act."""
        if self.hand is None or self.turn is None or (role and role != self.turn):
            raise RefgameError("no episode is in progress; call reset() before step()")
        return self.hand

    def say(self, utterances: Utterances, observed: bool = True) -> None:
        """If nobody will `observe` as the listener, token ids need not be turned into text."""
        hand = self.require_turn(SPEAKER)
        if observed:
            self._heard = self._hear(utterances)
        hand.utterances = utterances
        self.turn = LISTENER

    def choose(self, choices: NDArray[np.int64]) -> Any:
        """End the round with the choices [B]. Returns rewards [B], or a single table's float."""
        hand = self.require_turn(LISTENER)
        if self._own:
            assert hand.utterances is not None
            self._own.remember(hand.rounds, hand.utterances.texts)
        hand.choices = choices
        self._last_choice = choices if self.tables is None else choices[:, None]
        self._last_round = self._speaker_sees["round"]
        self._played += 1
        self.turn = None
        target = self._speaker_sees["target"]
        if self.tables is None:
            return rules.reward(target.item(), choices.item())
        return rules.reward(target[:, 0], choices)

    @property
    def finished(self) -> bool:
        """Whether the episode's last round has been played."""
        return self._played == self._episode_length

    def observe(self, role: str) -> Observation:
        """What `role` sees now, in arrays that are the caller's to keep."""
        if self.hand is None:
            raise RefgameError("there is nothing to observe yet; call reset() first")
        seen = self._speaker_sees
        images = seen["images"].copy()
        my_turn = (self._yes if role == self.turn else self._no).copy()
        # Spelled out because this is most of a step's time, and a loop is slower.
        if role == SPEAKER:
            observation = {
                "my_turn": my_turn,
                "gallery": self._tag.copy(),
                "images": images,
                "round": seen["round"].copy(),
                "target": seen["target"].copy(),
                "domain": seen["domain"].copy(),
                "mention": seen["mention"].copy(),
                "key": seen["key"].copy(),
                "previous_bytes": seen["previous_bytes"].copy(),
                "previous_tokens": seen["previous_tokens"].copy(),
                "last_choice": self._last_choice.copy(),
                "last_round": self._last_round.copy(),
            }
        else:
            encoded, tokens = self._heard
            observation = {
                "my_turn": my_turn,
                "gallery": self._tag.copy(),
                "images": images,
                "utterance_bytes": encoded.copy(),
                "utterance_tokens": tokens.copy(),
            }
        if self._pictures is not None:
            observation[self.options.observation] = self._pictures.take(images, 0)
        return observation

    def _load_split(self) -> Rounds:
        split, domain = self.options.split, self.options.domain
        rounds = self.dataset.split(split, domain)
        if not len(rounds):
            raise RefgameError(f"the split {split!r} has no rounds of the domain {domain!r}")
        return rounds if self.options.previous == "human" else rounds.without_previous()

    def _count_rounds(self) -> int:
        if self.options.rounds_per_episode != "all":
            return self.options.rounds_per_episode
        if len(self._split) % self._size:
            raise RefgameError(
                f'rounds_per_episode="all" shares {len(self._split)} rounds among the '
                f"environments, so num_envs must divide that; {self._size} does not"
            )
        return len(self._split) // self._size

    def _restart(self, seed: int, visit: int) -> None:
        self._dealer = Dealer(self._split, seed, visit)
        self._dealt = visit * len(self._split)
        # Otherwise kept across episodes, as a loop never shows an agent the final observation.
        self._last_choice = self._last_round = self._nothing
        self._deal_block()

    def _deal_block(self) -> None:
        assert self._dealer
        self._block = self._dealer.deal(self._size * max(1, _BLOCK // self._size))
        self._columns = self._speaker_columns(self._block)
        self._cursor = 0

    def _speaker_columns(self, rounds: Rounds) -> Observation:
        if self._previous is None:
            previous_bytes, previous_tokens = self._packer.pack(rounds.previous.tolist())
        else:
            records, rows = self._previous
            previous_bytes, previous_tokens = self._packer.unfold(records[rows[rounds.ids]])
        return {
            "images": rounds.images,
            "round": rounds.ids[:, None],
            "target": rounds.target[:, None],
            "domain": rounds.domain[:, None],
            "mention": rounds.mention[:, None],
            "key": rounds.keys[:, None],
            "previous_bytes": previous_bytes,
            "previous_tokens": previous_tokens,
        }

    def _hear(self, utterances: Utterances) -> Packed:
        if self.tables is not None:
            return self._packer.pack(utterances.texts)
        if isinstance(utterances, SaidTokens):
            return self._packer.pack_tokens(utterances.ids)
        return self._packer.pack_text(utterances.texts[0])
