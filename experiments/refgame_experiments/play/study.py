"""A study in progress. Whatever it knows is on the disk first."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import SystemRandom

import filelock
import msgspec

from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import note
from refgame_experiments.play import answers, journal
from refgame_experiments.play.messages import Action, Choice, State, Visit, require_index
from refgame_experiments.play.plan import FORMAT, PARTICIPANTS, picture_path, read_plan
from refgame_experiments.play.schedule import Trial, schedule
from refgame_experiments.web.pictures import data_url


class Participant(msgspec.Struct):
    """A line of `participants.jsonl`."""

    format: int
    participant: str
    trials: list[Trial]


class Study:
    page = "study"

    def __init__(self, folder: Path) -> None:
        self.folder, self.plan = folder, read_plan(folder)
        self._rounds = {r.round_id: r for block in self.plan.blocks for r in block.rounds}
        self._pictures = {name: number for number, name in enumerate(self.plan.pictures)}
        joined = journal.read_journal(folder / PARTICIPANTS, Participant, FORMAT)
        self._trials = {line.participant: line.trials for line in joined}
        self._answered: dict[str, set[int]] = defaultdict(set)
        for answer in answers.read_answers(folder):
            self._answered[answer.participant].add(answer.position)
        if strangers := self._answered.keys() - self._trials.keys():
            raise RefgameError(
                f"{min(strangers)} has answers but is not in {folder / PARTICIPANTS}"
            )

    def actions(self) -> dict[str, Action]:
        return {"look": self.look, "join": self.join, "answer": self.answer}

    def progress(self) -> str:
        finished = sum(self._position(code) is None for code in self._trials)
        return (
            f"{len(self._rounds)} rounds from {', '.join(self.plan.design.speakers or [])}; "
            f"participants: {len(self._trials)} started, {finished} finished"
        )

    def look(self, visit: Visit) -> State:
        """All that a browser is ever sent: no speaker, no target, no id and no feedback."""
        code = _code(visit)
        state: State = {"total": len(self._rounds), "joined": code in self._trials}
        if code in self._trials and (position := self._position(code)) is not None:
            trial = self._trials[code][position]
            state["trial"] = {
                "position": position,
                "utterance": self._rounds[trial.round_id].utterances[trial.speaker],
                "pictures": list(map(self._picture, trial.candidates)),
            }
        return state

    def join(self, visit: Visit) -> State:
        code = _code(visit)
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", code):
            raise RefgameError(
                "A code has up to 64 letters and digits, and may have - or _ inside."
            )
        if code not in self._trials:
            trials = schedule(self.plan.blocks, len(self._trials), SystemRandom())
            journal.append(self.folder / PARTICIPANTS, Participant(FORMAT, code, trials))
            self._trials[code] = trials
            note(f"{code} started")
        return self.look(visit)

    def answer(self, given: Choice) -> State:
        """The first answer to a trial stands. Any other only gets the current state."""
        code = _code(given)
        if code not in self._trials:
            raise RefgameError("This code has not started the study. Reload the page.")
        if given.position == self._position(code):
            trial = self._trials[code][given.position]
            round_ = self._rounds[trial.round_id]
            answer = answers.Answer(
                format=answers.FORMAT,
                participant=code,
                position=given.position,
                seed=round_.seed,
                speaker=trial.speaker,
                listener=round_.listener,
                domain=round_.domain,
                round_id=round_.round_id,
                candidates=trial.candidates,
                target=trial.candidates.index(round_.candidates[round_.target]),
                choice=require_index(given.choice, len(trial.candidates)),
                utterance=round_.utterances[trial.speaker],
                response_ms=round(given.response_ms, 1),
            )
            journal.append(self.folder / answers.ANSWERS, answer)
            self._answered[code].add(given.position)
            if self._position(code) is None:
                note(f"{code} finished")
        return self.look(given)

    def _position(self, code: str) -> int | None:
        """Of the first trial without an answer."""
        return min(set(range(len(self._trials[code]))) - self._answered[code], default=None)

    def _picture(self, name: str) -> dict[str, str]:
        if name not in self._pictures:
            return {"name": name}
        return {"src": data_url(picture_path(self.folder, self._pictures[name]).read_bytes())}


@contextmanager
def open_study(folder: Path) -> Iterator[Study]:
    """For this process alone: two servers would give two people the same row of the square."""
    try:
        # Not `.lock`, which `compare --out` would wait for if it were saving into this folder.
        held = filelock.FileLock(folder / ".serving").acquire(blocking=False)
    except filelock.Timeout:
        raise RefgameError(f"another `refgame play` is serving the study in {folder}") from None
    with held:
        yield Study(folder)


def _code(visit: Visit) -> str:
    """So that someone who comes back as P07 is still p07."""
    return visit.participant.strip().lower()
