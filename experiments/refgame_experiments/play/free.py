"""Free play: a person listens to any speaker, or speaks to any listener."""

import secrets
from dataclasses import dataclass
from typing import Any

import numpy as np

from refgame_env import rules
from refgame_env.game.dealer import Dealer
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import SpeakerView
from refgame_experiments.play.cast import Cast
from refgame_experiments.play.hearing import hear
from refgame_experiments.play.messages import (
    LONGEST_TEXT,
    Action,
    Look,
    Move,
    Pick,
    Setup,
    State,
    Words,
    require_index,
)
from refgame_experiments.web.pictures import PLAYING_SIDE, Album, data_url
from refgame_experiments.web.shown import shown_scores, shown_steps


@dataclass
class _Turn:
    setup: Setup
    round: Rounds
    said: Utterances | None
    """By the speaker, if the person listens."""
    shown: State
    """What the page may know so far."""


class FreePlay:
    """One game, which every tab shows. A move meant for an earlier turn is ignored."""

    page = "free"

    def __init__(self, cast: Cast, split: str, seed: int) -> None:
        """`seed` deals the rounds."""
        self._cast, self._dataset = cast, cast.zoo.dataset
        rounds = self._dataset.split(split)
        domains = np.unique(rounds.domain).tolist()
        self._dealers = [Dealer(rounds, seed)]
        self._dealers += [Dealer(rounds[rounds.domain == domain], seed) for domain in domains]
        self._album = Album(self._dataset.gallery, PLAYING_SIDE)
        self._menus = {
            "speaker": cast.speaker_names,
            "listener": cast.listener_names,
            "domain": ["any", *(self._dataset.domains[domain] for domain in domains)],
        }
        self._turn: _Turn | None = None
        self._number = secrets.randbits(32)  # a page left from another game matches no turn
        self._outcomes: list[bool] = []

    def actions(self) -> dict[str, Action]:
        return {f.__name__: f for f in (self.look, self.set_up, self.deal, self.choose, self.say)}

    def look(self, _: Look) -> State:
        state: State = {"menus": self._menus, "longestText": LONGEST_TEXT}
        if self._turn:
            state |= {"turn": self._number, "setup": self._turn.setup, **self._turn.shown}
            state |= {"won": sum(self._outcomes), "played": len(self._outcomes)}
        return state

    def set_up(self, setup: Setup) -> State:
        for menu, names in self._menus.items():
            require_index(getattr(setup, menu), len(names))
        self._begin(setup)
        self._outcomes = []
        return self.look(Look())

    def deal(self, move: Move) -> State:
        if turn := self._turn_of(move):
            self._begin(turn.setup)
        return self.look(Look())

    def choose(self, move: Pick) -> State:
        turn = self._turn_of(move)
        if turn and turn.said and "choice" not in turn.shown:
            choice = require_index(move.choice, self._dataset.candidate_count)
            speaker = self._cast.speaker(turn.setup.speaker, turn.setup.listener)
            view = SpeakerView(self._dataset.gallery, turn.round.copy())
            speaker.observe(view, turn.said, np.array([choice]))
            trace = turn.said.traces[0] if turn.said.traces else None
            steps = zip(trace.texts, trace.simulator_choices, strict=True) if trace else ()
            self._reveal(turn, choice, steps=shown_steps(steps))
        return self.look(Look())

    def say(self, move: Words) -> State:
        """A person may try other words in the same round. The first count."""
        turn = self._turn_of(move)
        if turn and not turn.said:
            listener = self._cast.listener(turn.setup.listener)
            scores, words = hear(listener, self._dataset.gallery, turn.round, move.text)
            choice = rules.choose(scores[None]).item()
            self._reveal(
                turn, choice, utterance=move.text, scores=shown_scores(scores), words=words
            )
        return self.look(Look())

    def _turn_of(self, move: Move) -> _Turn | None:
        return self._turn if move.turn == self._number else None

    def _begin(self, setup: Setup) -> None:
        gallery, round_ = self._dataset.gallery, self._dealers[setup.domain].deal(1)
        shown: State = {"pictures": list(map(self._picture, gallery.ids[round_.images[0]]))}
        if setup.role == "listen":
            said = rules.speak(self._cast.speaker(setup.speaker, setup.listener), gallery, round_)
            shown["utterance"] = said.texts[0]
        else:
            self._cast.listener(setup.listener)  # any training comes before the person's effort
            said, shown["target"] = None, round_.target.item()
        self._turn = _Turn(setup, round_, said, shown)
        self._number += 1

    def _reveal(self, turn: _Turn, choice: int, **details: Any) -> None:
        target = turn.round.target.item()
        if "choice" not in turn.shown:
            self._outcomes.append(bool(rules.reward(target, choice)))
        human = self._dataset.utterances[turn.round.ids.item()]
        turn.shown |= {"target": target, "choice": choice, "human": human, **details}

    def _picture(self, name: str) -> dict[str, str]:
        if not self._dataset.gallery.has_pictures:
            return {"name": name}
        return {"src": data_url(self._album.webp(name))}
