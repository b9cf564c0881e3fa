"""What the players answer in a batch of rounds: the speaker's utterances, the listener's scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from refgame_env.game.rounds import places_of
from refgame_env.game.vocabulary import MAX_TEXT_BYTES, Vocabulary
from refgame_env.support.errors import RefgameError, brief

NO_CHOICE = -1
"""Stands for the choice in a round that a player failed."""

T = TypeVar("T")


class Trace(NamedTuple):
    """One round's monitoring loop: an entry for each of the S utterances planned."""

    texts: list[str]
    simulator_choices: list[int]
    h0: NDArray[np.floating]
    """[S, H] the decoder's initial state behind each utterance."""


class Reply(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a chat model answered, before it was read as an utterance or a choice.

    Args:
        text: The reply, whole.
        prompt_tokens: How many tokens the model read, if that is known.
        completion_tokens: How many it wrote.
        finish_reason: Why it stopped, in the server's words.
        id: Tells replies apart. One cached reply can serve several rounds, and counts once.
    """

    text: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    finish_reason: str | None = None
    id: str | None = None


class Utterances(Sequence[str]):
    """What a speaker says in B rounds, as a sequence of texts. Rows or a mask index it too.

    Args:
        texts: One for each round. A text that no utterance may be, such as one of over 1,024
            bytes, fails its round.
        traces: How each text was arrived at.
        errors: For each round, None or why the speaker failed it. A failed round is lost, and
            its text is "".
        replies: For each round, the raw replies behind its text, which a run keeps.
    """

    traces: Sequence[Trace] | None = None
    errors: list[str | None] | None = None
    """None if no round failed."""
    replies: Sequence[Sequence[Reply]] | None = None
    tokens: NDArray[np.integer] | None = None
    """[B, T] if the texts were given as token ids."""

    _texts: list[str] | Callable[[], list[str]]
    _count: int

    def __init__(
        self,
        texts: Iterable[str],
        traces: Sequence[Trace] | None = None,
        errors: Sequence[str | None] | None = None,
        replies: Sequence[Sequence[Reply]] | None = None,
    ) -> None:
        if isinstance(texts, str):
            raise RefgameError(f"Utterances takes a text for each round, not just {brief(texts)}")
        self._texts = texts = list(texts)
        self._count = count = len(texts)
        if traces is not None:
            self.traces = _one_per_round("traces", traces, count)
        if replies is not None:
            self.replies = _as_replies(replies, count)
        if errors is not None or not _are_plainly_legal(texts):
            errors = _as_errors(errors, count) or [None] * count
            errors = [error or _illegality(text) for text, error in zip(texts, errors, strict=True)]
            # `join` makes a plain string of a subclass's, which could carry more than its text.
            self._texts = ["" if e else "".join(t) for t, e in zip(texts, errors, strict=True)]
            self.errors = errors if any(errors) else None

    @classmethod
    def from_tokens(cls, tokens: NDArray[np.integer], vocabulary: Vocabulary) -> "Utterances":
        """Token ids [B, T], turned into text only if someone reads it."""
        utterances = _of_legal(lambda: vocabulary.decode(tokens), len(tokens))
        utterances.tokens = tokens
        return utterances

    @staticmethod
    def concatenate(parts: Sequence["Utterances"]) -> "Utterances":
        no_trace = Trace([], [], np.zeros((0, 0)))
        return Utterances(
            [text for part in parts for text in part.texts],
            join_columns(parts, [part.traces for part in parts], no_trace),
            join_columns(parts, [part.errors for part in parts], None),
            join_columns(parts, [part.replies for part in parts], ()),
        )

    @property
    def texts(self) -> list[str]:
        if callable(self._texts):
            self._texts = self._texts()
        return self._texts

    def text_only(self) -> "Utterances":
        """What the listener hears: a copy of the texts, without traces, replies or token ids."""
        texts = self._texts
        return _of_legal(texts if callable(texts) else texts.copy(), self._count)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | Utterances) and self.texts == list(other)

    def __repr__(self) -> str:
        return f"Utterances({self.texts})"

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int | np.integer):
            return self.texts[rows]
        places = places_of(rows, len(self))
        columns: list[Any] = [self.texts, self.traces, self.errors, self.replies]
        return Utterances(*(column and [column[row] for row in places] for column in columns))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_texts": self.texts}


class Scores:
    """What a listener makes of B rounds with K candidates. The best score is its choice.

    Args:
        values: [B, K], as NumPy or torch.
        errors: For each round, None or why the listener failed it. A failed round is lost, and
            its values become NaN.
        replies: For each round, the raw replies behind its scores, which a run keeps.
    """

    errors: list[str | None] | None = None
    """None if no round failed."""
    replies: Sequence[Sequence[Reply]] | None = None

    def __init__(
        self,
        values: Any,
        errors: Sequence[str | None] | None = None,
        replies: Sequence[Sequence[Reply]] | None = None,
    ) -> None:
        if hasattr(values, "detach"):  # a torch tensor, on any device
            values = values.detach().cpu().double().numpy()
        try:
            self.values: NDArray[np.float64] = np.array(values, np.float64, ndmin=1)
        except (TypeError, ValueError):
            raise RefgameError(f"scores must be an array of numbers, not {brief(values)}") from None
        if replies is not None:
            self.replies = _as_replies(replies, len(self.values))
        if errors is not None:
            self.errors = _as_errors(errors, len(self.values))
        is_nan = np.isnan(self.values)
        if self.errors:
            failed = failed_rows(self.errors)
            self.values[failed], is_nan[failed] = np.nan, False
        if np.count_nonzero(is_nan):
            raise RefgameError("scores must be numbers, but some are NaN")

    def __len__(self) -> int:
        return len(self.values)

    @property
    def choices(self) -> NDArray[np.int64]:
        """[B]"""
        return choose(self.values) if self.errors else self.values.argmax(1)


def choose(scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """The best-scored candidate, or NO_CHOICE in a failed round, whose scores are NaN.

    A tie goes to the first, which shuffling makes a fair guess.
    """
    return np.where(np.isnan(scores[:, 0]), NO_CHOICE, scores.argmax(axis=1))


def failed_rows(errors: Sequence[str | None]) -> NDArray[np.bool_]:
    return np.array([error is not None for error in errors])


def join_columns(
    parts: Sequence[Any], columns: Sequence[Sequence[T] | None], missing: T
) -> list[T] | None:
    """One list of the parts' optional columns, or None if no part has one."""
    if not any(columns):
        return None
    pairs = zip(parts, columns, strict=True)
    return [value for part, column in pairs for value in column or [missing] * len(part)]


def to_bytes(text: str) -> bytes:
    """A legal utterance as UTF-8."""
    if problem := _illegality(text):
        raise RefgameError(problem)
    return text.encode()


def _illegality(text: str) -> str | None:
    if not isinstance(text, str):
        raise RefgameError(f"an utterance must be a string, not {type(text).__name__}")
    try:
        encoded = text.encode()
    except UnicodeEncodeError as error:
        return f"an utterance must be valid Unicode: {error}"
    if len(encoded) > MAX_TEXT_BYTES:
        return (
            f"an utterance may take {MAX_TEXT_BYTES} bytes of UTF-8; this one takes {len(encoded)}"
        )
    return "an utterance may not contain the NUL character" if 0 in encoded else None


def _are_plainly_legal(texts: list[str]) -> bool:
    """A quick test that nearly every batch passes, so that its texts need no closer look."""
    for text in texts:
        if type(text) is not str or len(text) > MAX_TEXT_BYTES or not text.isascii():
            return False
    return "\0" not in "".join(texts)


def _of_legal(texts: list[str] | Callable[[], list[str]], count: int) -> Utterances:
    utterances = Utterances.__new__(Utterances)
    utterances._texts, utterances._count = texts, count
    return utterances


def _one_per_round(name: str, column: Sequence[T], count: int) -> list[T]:
    if not isinstance(column, Sequence | np.ndarray) or isinstance(column, str):
        raise RefgameError(f"{name} must be a list with an entry per round, not {brief(column)}")
    if len(column) != count:
        raise RefgameError(f"{count} rounds need {count} {name}, not {len(column)}")
    return list(column)


def _as_errors(errors: Sequence[str | None] | None, count: int) -> list[str | None] | None:
    if errors is None or not any(errors := _one_per_round("errors", errors, count)):
        return None
    return [_storable(str(error)) if error else None for error in errors]


def _as_replies(replies: Sequence[Sequence[Reply]], count: int) -> list[Sequence[Reply]]:
    lists = _one_per_round("replies", replies, count)
    if not all(isinstance(r, Sequence) and all(isinstance(x, Reply) for x in r) for r in lists):
        raise RefgameError("replies must hold a list of Reply for each round")
    return [[msgspec.structs.replace(r, text=_storable(r.text)) for r in own] for own in lists]


def _storable(text: str) -> str:
    """Half a surrogate pair, which a server's JSON can hold, cannot be written as UTF-8."""
    return text.encode(errors="replace").decode()
