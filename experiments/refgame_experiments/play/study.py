"""A study in progress. Whatever it knows is on the disk first."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import SystemRandom
from typing import Annotated

import msgspec

from refgame_env.support.errors import RefgameError
from refgame_env.support.locks import locked
from refgame_env.support.progress import note
from refgame_experiments.play import codes, journal
from refgame_experiments.play import study_files as files
from refgame_experiments.play.design import schedule
from refgame_experiments.play.server import Action, State, require_candidate
from refgame_experiments.web.pictures import data_url


class Visit(msgspec.Struct):
    participant: str


class Choice(Visit):
    position: int
    choice: int
    response_ms: Annotated[float, msgspec.Meta(ge=0)]
    key: str | None = None
    """As the trial was sent. It tells this study's trials from another's at the same address."""


class Study:
    """What the participants' pages ask of the study in `folder`."""

    page = "study"

    def __init__(self, folder: Path) -> None:
        self.folder, self.materials = folder, files.read_materials(folder)
        self._items = {r.round_id: r for block in self.materials.blocks for r in block.rounds}
        self._pictures = {name: number for number, name in enumerate(self.materials.pictures)}
        self._digest = hashlib.sha256((folder / files.STUDY).read_bytes()).hexdigest()
        self._listed = set(files.read_listed_codes(folder))
        self._trials = {line.participant: line.trials for line in files.read_participants(folder)}
        self._answered: dict[str, set[int]] = defaultdict(set)
        for answer in files.read_answers(folder):
            self._answered[answer.participant].add(answer.position)
        if strangers := self._answered.keys() - self._trials.keys():
            raise RefgameError(
                f"{min(strangers)} has answers but is not in {folder / files.PARTICIPANTS}"
            )

    def actions(self) -> dict[str, Action]:
        return {"look": self.look, "join": self.join, "answer": self.answer}

    def admit_only(self, listed: Sequence[str]) -> None:
        """From now on, only these codes can start. Whoever has started can go on."""
        if set(listed) != self._listed:
            (self.folder / files.CODES).touch()
            journal.append(self.folder / files.CODES, files.ListedCodes(files.FORMAT, [*listed]))
            self._listed = set(listed)

    def progress(self) -> str:
        finished = sum(self._position(code) is None for code in self._trials)
        listed = f"{len(self._listed)} listed, " if self._listed else ""
        return (
            f"{len(self._items)} rounds from {', '.join(self.materials.design.speakers or [])}; "
            f"participants: {listed}{len(self._trials)} started, {finished} finished"
        )

    def look(self, visit: Visit) -> State:
        """All that a browser is ever sent: no speaker, no target, no id and no feedback."""
        code = codes.normal(visit.participant)
        state: State = {"total": len(self._items), "code": code, "joined": code in self._trials}
        if code not in self._trials:
            state |= {"refusal": self._refusal(code), "similar": self._similar(code)}
        elif (position := self._position(code)) is not None:
            trial = self._trials[code][position]
            state["trial"] = {
                "key": self._key(code, position),
                "position": position,
                "utterance": self._items[trial.round_id].utterances[trial.speaker],
                "pictures": list(map(self._picture, trial.candidates)),
            }
        return state

    def join(self, visit: Visit) -> State:
        code = codes.normal(visit.participant)
        if code not in self._trials:
            if refusal := self._refusal(code):
                raise RefgameError(refusal)
            trials = schedule(self.materials.blocks, len(self._trials), SystemRandom())
            line = files.Participant(files.FORMAT, code, trials)
            journal.append(self.folder / files.PARTICIPANTS, line)
            self._trials[code] = trials
            note(f"{code} started")
        return self.look(visit)

    def answer(self, given: Choice) -> State:
        """The first answer to a trial stands. Any other only gets the current state."""
        code = codes.normal(given.participant)
        if code not in self._trials or given.key not in (None, self._key(code, given.position)):
            raise RefgameError("This address now serves another study. Tell whoever invited you.")
        if given.position == self._position(code):
            trial = self._trials[code][given.position]
            item = self._items[trial.round_id]
            answer = files.Answer(
                format=files.FORMAT,
                participant=code,
                position=given.position,
                seed=item.seed,
                speaker=trial.speaker,
                listener=item.listener,
                domain=item.domain,
                round_id=item.round_id,
                candidates=trial.candidates,
                target=trial.candidates.index(item.candidates[item.target]),
                choice=require_candidate(given.choice, len(trial.candidates)),
                utterance=item.utterances[trial.speaker],
                response_ms=round(given.response_ms, 1),
            )
            journal.append(self.folder / files.ANSWERS, answer)
            self._answered[code].add(given.position)
            if self._position(code) is None:
                note(f"{code} finished")
        return self.look(given)

    def _refusal(self, code: str) -> str | None:
        """Why a new code cannot start."""
        if not codes.is_legal(code):
            return codes.RULE
        if self._listed and code not in self._listed:
            return "This code is not on the study's list. Check it against your invitation."
        return None

    def _similar(self, code: str) -> str | None:
        """The known code that a new one may be a slip for."""
        if code in self._listed:
            return None
        likeness, known = codes.likeness(code), [*self._trials, *sorted(self._listed)]
        return next((other for other in known if codes.likeness(other) == likeness), None)

    def _position(self, code: str) -> int | None:
        """Of the first trial without an answer."""
        return min(set(range(len(self._trials[code]))) - self._answered[code], default=None)

    def _key(self, code: str, position: int) -> str:
        """A name for the trial that gives nothing away."""
        facts = self._digest, code, position, self._trials[code]
        return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:24]

    def _picture(self, name: str) -> dict[str, str]:
        if name not in self._pictures:
            return {"name": name}
        return {"src": data_url(files.picture_path(self.folder, self._pictures[name]).read_bytes())}


@contextmanager
def open_study(folder: Path) -> Iterator[Study]:
    """For this process alone: two servers would give two people the same row of the square."""
    with ExitStack() as held:
        try:
            # Not `.lock`, which `compare --out` would wait for if it were saving into this folder.
            held.enter_context(locked(folder / ".serving", wait=False))
        except TimeoutError:
            raise RefgameError(f"another `refgame play` is serving the study in {folder}") from None
        yield Study(folder)
