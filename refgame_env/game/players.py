"""What the game needs of an agent, and the checked calls through which it is asked to move."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.gallery import Gallery
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Scores, Utterances, failed_rows
from refgame_env.game.views import ListenerView, SpeakerView, View
from refgame_env.support.errors import RefgameError, brief

Method = TypeVar("Method", bound=Callable[..., None])

Ask = Callable[[Rounds, list[str]], Sequence[int] | NDArray[np.integer]]
"""A listener as a black box: its choice in each round, on hearing a text."""


class Speaks(Protocol):
    """It may also have `reset()` and `observe(view, utterances, choices)`."""

    def speak(self, view: SpeakerView) -> Sequence[str] | Utterances: ...


class Listens(Protocol):
    """It may also have `reset()` and `observe(view, targets, choices)`."""

    def listen(self, view: ListenerView) -> Any: ...


class AgentError(RefgameError):
    """An agent crashed, or answered in the wrong form. Unlike a failed round, this is no result.

    Args:
        role: "speaker" or "listener".
        name: The agent's.
        problem: What went wrong.
        rounds: The names or ids of the rounds that it was given, if known.
    """

    def __init__(self, role: str, name: str, problem: str, rounds: Sequence[object] = ()) -> None:
        super().__init__(role, name, problem, rounds)
        self.role, self.name, self.problem, self.rounds = role, name, problem, rounds

    def __str__(self) -> str:
        where = f", in round {self.rounds[0]}" if self.rounds else ""
        if len(self.rounds) > 1:
            where += f" or one of the {len(self.rounds) - 1:,} played with it"
        return f"{self.problem} (the {self.role} {self.name}{where})"


class Recorded:
    """A speaker that says again what was said in these dealt rounds, for another listener.

    Args:
        rounds: Dealt rounds.
        utterances: One for each.
    """

    def __init__(self, rounds: Rounds, utterances: Utterances) -> None:
        self._rows = {key: row for row, key in enumerate(rounds.keys.tolist())}
        self._utterances = utterances

    def speak(self, view: SpeakerView) -> Utterances:
        return self._utterances[[self._rows[key] for key in view.rounds.keys.tolist()]]


def learns(agent: Any) -> bool:
    """Whether an agent, or its class, has an `observe` that does anything."""
    return hasattr(agent, "observe") and not hasattr(agent.observe, "does_nothing")


def does_nothing(observe: Method) -> Method:
    """Marks a base class's `observe`, so that an agent which inherits it is played in batches."""
    vars(observe)["does_nothing"] = True
    return observe


def require_gallery(agent: Any, gallery: Gallery) -> None:
    """An agent knows pictures by their indices, which mean others in another gallery."""
    if (own := getattr(agent, "made_for", None)) is not None:
        gallery.require_same(own)


def ask_speaker(speaker: Speaks, view: SpeakerView) -> Utterances:
    count = len(view.rounds.ids)
    try:
        return _one_each(speaker.speak(view), count, "speak must return")
    except (Exception, SystemExit) as error:
        _blame("speaker", speaker, error, view, view.rounds)


def ask_listener(
    listener: Listens,
    view: ListenerView,
    unsaid: Sequence[str | None] | None = None,
    rounds: Rounds | None = None,
) -> Scores:
    """The listener is not asked about the rounds in which `unsaid` has the speaker's error."""
    if unsaid:
        return _ask_about_the_rest(listener, view, unsaid, rounds)
    shape = view.candidates.shape
    try:
        answer = listener.listen(view)
        scores = answer if isinstance(answer, Scores) else Scores(answer)
        if scores.values.shape != shape:
            raise RefgameError(
                "listen must return a score for each candidate, "
                f"shape {shape}, not {scores.values.shape}"
            )
    except (Exception, SystemExit) as error:
        _blame("listener", listener, error, view, rounds)
    return scores


def tell(
    role: str, agent: Any, method: str, *arguments: object, rounds: Rounds | None = None
) -> None:
    """Call an agent's `reset` or `observe`, if it has one."""
    try:
        if hasattr(agent, method):
            getattr(agent, method)(*arguments)
    except (Exception, SystemExit) as error:
        _blame(role, agent, error, None, rounds)


def as_utterances(said: Any, count: int, demand: str) -> Utterances:
    """Check that `said` is one legal utterance per round. `demand` begins the error message."""
    utterances = _one_each(said, count, demand)
    if utterances.errors and utterances is not said:
        raise RefgameError(next(filter(None, utterances.errors)))
    return utterances


def _one_each(said: Any, count: int, demand: str) -> Utterances:
    if not isinstance(said, Utterances):
        if isinstance(said, np.ndarray) and said.ndim:
            said = said.tolist()
        if isinstance(said, str) or not isinstance(said, (list, Sequence)):
            raise RefgameError(f"{demand} a list of strings, one per round, not {brief(said)}")
        said = Utterances(said)
    if len(said) != count:
        raise RefgameError(f"{demand} {count} utterances for {count} rounds, not {len(said)}")
    return said


def _ask_about_the_rest(
    listener: Listens, view: ListenerView, unsaid: Sequence[str | None], rounds: Rounds | None
) -> Scores:
    said = np.flatnonzero(~failed_rows(unsaid))
    values, errors = np.zeros(view.images.shape), list(unsaid)
    replies: list[Any] = [()] * len(view)
    if len(said):
        scores = ask_listener(listener, view[said], None, rounds and rounds[said])
        values[said] = scores.values
        for place, row in enumerate(said):
            errors[row] = scores.errors[place] if scores.errors else None
            replies[row] = scores.replies[place] if scores.replies else ()
    return Scores(values, errors, replies)


def _blame(
    role: str, agent: Any, error: BaseException, view: View | None, rounds: Rounds | None
) -> NoReturn:
    if isinstance(error, SystemExit):
        problem = "it called sys.exit()"
    elif isinstance(error, RefgameError):
        problem = str(error)
    else:
        problem = f"{type(error).__name__}: {' '.join(str(error).split())}"
    usual = getattr(agent, "candidate_count", None)
    if view is not None and usual not in (None, count := view.images.shape[-1]):
        problem = f"it was built for {usual} candidates, and was shown {count}: {problem}"
    ids = [] if rounds is None else rounds.ids.tolist()
    # With the agent's own frames, so that a command can point to the line of a plug-in.
    blamed = AgentError(role, type(agent).__name__, problem, ids)
    raise blamed.with_traceback(error.__traceback__) from error
