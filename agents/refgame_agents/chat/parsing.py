"""From a model's reply to an utterance or a choice."""

import re

from refgame_env import Reply

REFUSALS = ("refusal", "content_filter")
"""The values of `Reply.finish_reason` with which a model declines."""

# Some chat templates put the opening tag in the prompt, so that the reply has only the closing one.
_THOUGHTS = re.compile(r"(?:<think>|\A(?!.*<think>)(?=.*</think>)).*?(</think>|\Z)", re.DOTALL)
_MARKUP = re.compile(r"""[*_`"'#()\[\]{}]""")
_NOUN = r"(?:picture|image|photo|option|candidate|number)"
_NUMBER = r"(\d{1,6})(?![.,]?\w)"
_NO_NOUN_NEXT = r"(?! *(?!or\b|and\b|because\b)[a-z%])"
_NO_RIVAL_NEXT = rf"(?![ ,]*(?:or |and )?(?:{_NOUN} ?)?\d)"
_LABEL = rf"(?:\b{_NOUN}s? ?{_NUMBER}|(?<![\w.-]){_NUMBER}{_NO_NOUN_NEXT})"
_DECLARED = re.compile(rf"\b(?:answer|choice)(?: is)?[:\s]+{_LABEL}{_NO_RIVAL_NEXT}")
_ALONE = re.compile(rf"^ *{_LABEL}[. \r]*$", re.MULTILINE)
_MENTIONED = re.compile(_LABEL)
_CHOOSING = r"\b(?:choose|chose|pick|select|guess|say|think|is|be|it['’]?s|go with|go for)"  # noqa: RUF001
_OFFERED = re.compile(rf"(?:^|{_CHOOSING}|(?={_NOUN}))[:, ]*{_LABEL}", re.MULTILINE)
_ORDINALS = (
    *("first", "second", "third", "fourth", "fifth", "sixth"),
    *("seventh", "eighth", "ninth", "tenth", "eleventh", "twelfth"),
)
# Only as a whole answer: in "the first shows a cat" or "the 2nd dog", it names no choice.
_ORDINAL = re.compile(
    rf"(^|\banswer(?: is|:)) *(?:the )?(?:(\d{{1,6}})(?:st|nd|rd|th)|({'|'.join(_ORDINALS)}))"
    rf"(?: {_NOUN}| one)?[. \r]*$",
    re.MULTILINE,
)
_NEGATION = re.compile(r"\b(not|no|none|neither|cannot|unable|sorry)\b|n['’]t\b")  # noqa: RUF001


class BadReply(Exception):
    """The model's own bad answer, which loses the round. The message says why."""


def read_utterance(reply: Reply) -> str:
    """The reply on one line."""
    return " ".join(_answer(reply).split())


def read_choice(reply: Reply, candidates: int) -> int:
    """The place of the one candidate that the reply names.

    A declared answer counts first, then a label on a line of its own. A label within a sentence
    counts only if the reply is whole and denies nothing, and a bare number only if it begins a
    line or is said to be chosen. Neither "2 dogs" nor "a table for 2" names a candidate.
    """
    answer = _answer(reply).lower()
    text = _ORDINAL.sub(_as_label, _MARKUP.sub("", answer))
    is_cut = reply.finish_reason == "length"
    # The last of several lines may have been cut just after a label that begins a sentence.
    lines = text.rsplit("\n", 1)[0] if is_cut else text
    labels = _DECLARED.findall(text)[-1:] or _ALONE.findall(lines)
    if not labels and not is_cut and not _NEGATION.search(answer) and _OFFERED.search(text):
        labels = _MENTIONED.findall(text)
    numbers = {int("".join(groups)) for groups in labels}
    if len(numbers) > 1:
        raise BadReply("the reply names several candidates")
    if not numbers or not 1 <= (number := numbers.pop()) <= candidates:
        raise BadReply(f"the reply names no candidate{_if_cut(reply)}")
    return number - 1


def _as_label(ordinal: re.Match[str]) -> str:
    lead, digits, word = ordinal.groups()
    return f"{lead} picture {digits or _ORDINALS.index(word) + 1}"


def _answer(reply: Reply) -> str:
    if reply.finish_reason in REFUSALS:
        raise BadReply("the model refused")
    answer = _THOUGHTS.sub("", reply.text).replace("\0", " ").strip()
    if not answer:
        raise BadReply(f"the reply is empty{_if_cut(reply)}")
    return answer


def _if_cut(reply: Reply) -> str:
    return ", and was cut at max_tokens" if reply.finish_reason == "length" else ""
