"""Free play: a person listens to any speaker, or speaks to any listener."""

import secrets
from collections.abc import Iterable
from itertools import count
from typing import Annotated, Literal

import msgspec
import numpy as np

from refgame_env import Rounds
from refgame_env.game.schedule import GameStream, RoundStream
from refgame_env.game.utterances import to_bytes
from refgame_experiments.play.live_game import LiveGame
from refgame_experiments.play.partners import Partners
from refgame_experiments.play.server import Action, State, require_candidate

LONGEST_TEXT = 200
"""In characters: a legal utterance whatever they are, with room to swap a word."""
EVERY_DOMAIN = "all domains"
_STALE = "That move was not made: the game had moved on, perhaps in another tab."


class Look(msgspec.Struct):
    pass


class Setup(msgspec.Struct):
    """The person's role, and an entry of each menu. A page can name nothing else, so no file."""

    role: Literal["listen", "speak"]
    speaker: str
    listener: str
    domain: str = EVERY_DOMAIN


class Move(msgspec.Struct):
    turn: str
    """As in the state that the page was showing."""


class Choice(Move):
    choice: int


class Words(Move):
    text: Annotated[str, msgspec.Meta(max_length=LONGEST_TEXT)]


class FreePlay:
    """The menus, and the one game that every tab shows.

    Args:
        partners: The agents on the menus.
        split: Where the rounds come from. If people played them as games, so does the person.
        seed: Deals the rounds.
        repetitions: Makes repeated games of the rounds.
    """

    page = "free"

    def __init__(
        self, partners: Partners, split: str, seed: int, repetitions: int | None = None
    ) -> None:
        self._partners, self._dataset = partners, partners.zoo.dataset
        rounds = self._dataset.split(split)
        parts = {EVERY_DOMAIN: rounds}
        if len(domains := np.unique(rounds.domain).tolist()) > 1:
            parts |= {self._dataset.domains[d]: rounds[rounds.domain == d] for d in domains}
        in_games = repetitions is not None or rounds.game is not None
        self._streams = {
            name: GameStream(part, seed, repetitions) if in_games else RoundStream(part, seed)
            for name, part in parts.items()
        }
        self._menus = {
            "speaker": partners.speakers,
            "listener": partners.listeners,
            "domain": dict.fromkeys(parts, ""),
        }
        self._setup: Setup | None = None
        self._game: LiveGame | None = None
        self._server = secrets.token_hex(8)
        self._moves = self._dealt_at = 0

    def actions(self) -> dict[str, Action]:
        return {f.__name__: f for f in (self.look, self.set_up, self.deal, self.choose, self.say)}

    def look(self, _: Look) -> State:
        return self._state()

    def set_up(self, setup: Setup) -> State:
        """Begin a new game. Any training comes now, before the person's effort."""
        if any(getattr(setup, menu) not in names for menu, names in self._menus.items()):
            return self._state("That is not on this server's menus.")
        listens = setup.role == "listen"
        speaker = self._partners.speaker(setup.speaker, setup.listener) if listens else None
        listener = None if listens else self._partners.listener(setup.listener)
        self._game = LiveGame(self._dataset, self._rounds(setup.domain), speaker, listener)
        self._setup = setup
        return self._moved(has_dealt=True)

    def deal(self, move: Move) -> State:
        """The next round; after a repeated game's last, the next game."""
        if not (game := self._game_of(move)) or not self._setup or not game.is_answered:
            return self._state(_STALE)
        if game.is_over:
            return self.set_up(self._setup)
        game.deal()
        return self._moved(has_dealt=True)

    def choose(self, move: Choice) -> State:
        if not (game := self._game_of(move)) or not game.can_choose:
            return self._state(_STALE)
        game.choose(require_candidate(move.choice, self._dataset.candidate_count))
        return self._moved()

    def say(self, move: Words) -> State:
        if not (game := self._game_of(move)) or not game.can_say:
            return self._state(_STALE)
        if not any(letter.isprintable() and not letter.isspace() for letter in move.text):
            return self._state("Type a few words about the target first.")
        to_bytes(move.text)  # text that would lose an agent the round is only refused
        game.say(move.text)
        return self._moved()

    def _rounds(self, domain: str) -> Iterable[Rounds]:
        stream = self._streams[domain]
        return (
            stream.take(1) if isinstance(stream, GameStream) else (stream.take(1) for _ in count())
        )

    @property
    def _turn(self) -> str:
        """Changes with every move, so a page left behind or from another server matches none."""
        return f"{self._server}-{self._moves}"

    def _game_of(self, move: Move) -> LiveGame | None:
        return self._game if move.turn == self._turn else None

    def _moved(self, has_dealt: bool = False) -> State:
        self._moves += 1
        if has_dealt:
            self._dealt_at = self._moves
        return self._state()

    def _state(self, notice: str | None = None) -> State:
        menus = {menu: list(entries.items()) for menu, entries in self._menus.items()}
        state: State = {"server": self._server, "turn": self._turn, "notice": notice}
        state |= {"menus": menus, "longestText": LONGEST_TEXT}
        if self._game:
            state |= {"setup": self._setup, "dealtAt": self._dealt_at, **self._game.shown()}
        return state
