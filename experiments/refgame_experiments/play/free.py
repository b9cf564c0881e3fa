"""Free play: a person listens to any speaker, or speaks to any listener."""

import secrets
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from refgame_env import rules
from refgame_env.game.dealer import Dealer
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import SpeakerView
from refgame_experiments.play.partners import Partners
from refgame_experiments.play.server import Action, State, require_candidate
from refgame_experiments.play.word_effects import word_effects
from refgame_experiments.web.pages import shown_scores, shown_steps
from refgame_experiments.web.pictures import PLAYING_SIDE, Album, data_url

LONGEST_TEXT = 200
"""In characters: a legal utterance whatever they are, with room to swap a word."""
EVERY_DOMAIN = "all domains"
_STALE = "That move was not made: the game had moved on in another tab. This is where it stands."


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


@dataclass
class _Round:
    setup: Setup
    round: Rounds
    said: Utterances | None
    shown: State


class FreePlay:
    """One game with one of `partners`, which every tab shows. `seed` deals `split`'s rounds."""

    page = "free"

    def __init__(self, partners: Partners, split: str, seed: int) -> None:
        self._partners, self._dataset = partners, partners.zoo.dataset
        rounds = self._dataset.split(split)
        self._dealers = {EVERY_DOMAIN: Dealer(rounds, seed)}
        if len(domains := np.unique(rounds.domain).tolist()) > 1:
            for domain in domains:
                name = self._dataset.domains[domain]
                self._dealers[name] = Dealer(rounds[rounds.domain == domain], seed)
        self._album = Album(self._dataset.gallery, PLAYING_SIDE)
        self._menus = {
            "speaker": partners.speakers,
            "listener": partners.listeners,
            "domain": dict.fromkeys(self._dealers, ""),
        }
        self._round: _Round | None = None
        self._server = secrets.token_hex(8)
        self._moves = 0
        self._outcomes: list[bool] = []

    def actions(self) -> dict[str, Action]:
        return {f.__name__: f for f in (self.look, self.set_up, self.deal, self.choose, self.say)}

    def look(self, _: Look) -> State:
        return self._state()

    def set_up(self, setup: Setup) -> State:
        if any(getattr(setup, menu) not in names for menu, names in self._menus.items()):
            return self._state("That is not on this server's menus.")
        self._begin(setup)
        self._outcomes = []
        return self._state()

    def deal(self, move: Move) -> State:
        if not self._round or move.turn != self._turn:
            return self._state(_STALE)
        self._begin(self._round.setup)
        return self._state()

    def choose(self, move: Choice) -> State:
        now = self._round
        if not now or move.turn != self._turn or not now.said or "choice" in now.shown:
            return self._state(_STALE)
        choice = require_candidate(move.choice, self._dataset.candidate_count)
        speaker = self._partners.speaker(now.setup.speaker, now.setup.listener)
        view = SpeakerView(self._dataset.gallery, now.round.copy())
        speaker.observe(view, now.said, np.array([choice]))
        trace = now.said.traces[0] if now.said.traces else None
        steps = zip(trace.texts, trace.simulator_choices, strict=True) if trace else ()
        self._reveal(now, choice, steps=shown_steps(steps))
        return self._state()

    def say(self, move: Words) -> State:
        """A person may try other words in the same round. The first count."""
        now = self._round
        if not now or move.turn != self._turn or now.said:
            return self._state(_STALE)
        if not any(letter.isprintable() and not letter.isspace() for letter in move.text):
            return self._state("Type a few words about the target first.")
        listener = self._partners.listener(now.setup.listener)

        def score(texts: list[str]) -> Any:
            images = now.round.images.repeat(len(texts), axis=0)
            return rules.listen(listener, self._dataset.gallery, images, Utterances(texts))

        scores = score([move.text])
        words = word_effects(score, move.text, now.round.target.item())
        choice = rules.choose(scores).item()
        self._reveal(now, choice, utterance=move.text, scores=shown_scores(scores[0]), words=words)
        return self._state()

    @property
    def _turn(self) -> str:
        """Changes with every move, so a page left behind or from another server matches none."""
        return f"{self._server}-{self._moves}"

    def _state(self, notice: str | None = None) -> State:
        menus = {menu: list(entries.items()) for menu, entries in self._menus.items()}
        state: State = {"server": self._server, "turn": self._turn, "notice": notice}
        state |= {"menus": menus, "longestText": LONGEST_TEXT}
        if self._round:
            state |= {"setup": self._round.setup, **self._round.shown}
            state |= {"won": sum(self._outcomes), "played": len(self._outcomes)}
        return state

    def _begin(self, setup: Setup) -> None:
        gallery, round_ = self._dataset.gallery, self._dealers[setup.domain].deal(1)
        shown: State = {"pictures": list(map(self._picture, gallery.ids[round_.images[0]]))}
        if setup.role == "listen":
            speaker = self._partners.speaker(setup.speaker, setup.listener)
            said = rules.speak(speaker, gallery, round_)
            shown["utterance"] = said.texts[0]
        else:
            self._partners.listener(setup.listener)  # any training comes before the person's effort
            said, shown["target"] = None, round_.target.item()
        self._moves += 1
        self._round = _Round(setup, round_, said, shown | {"dealtAt": self._turn})

    def _reveal(self, now: _Round, choice: int, **details: Any) -> None:
        target = now.round.target.item()
        if "choice" not in now.shown:
            self._outcomes.append(bool(rules.reward(target, choice)))
        human = self._dataset.utterances[now.round.ids.item()]
        now.shown |= {"target": target, "choice": choice, "human": human, **details}
        self._moves += 1

    def _picture(self, name: str) -> dict[str, str]:
        if not self._dataset.gallery.has_pictures:
            return {"name": name}
        return {"src": data_url(self._album.webp(name))}
