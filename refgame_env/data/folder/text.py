"""From a file to its text."""

import re
from pathlib import Path

import chardet

from refgame_env.data.folder.complaints import Complaints, quoted
from refgame_env.data.folder.preferences import FILE

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# What Excel writes, in the world's versions of Windows and on a Mac.
_CODE_PAGES = (
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))),
    *("gb18030", "big5", "mac-roman", "mac-cyrillic"),
)
_PHRASE = re.compile(rb"[a-z ]{0,12}[\x80-\xff][\x80-\xffa-zA-Z ]*")
_CONFIDENT = 0.3
_ADVICE = f'save it as UTF-8, or name its encoding in {FILE}, as in encoding = "cp1252"'


def read_text(path: Path, named: str | None, complaints: Complaints, notes: list[str]) -> str:
    """The text, with every line ending as "\\n"."""
    encoding = named or _detect(path.read_bytes(), complaints)
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise complaints.fatal(f"there is no encoding {quoted(encoding)}", file=FILE) from None
    except UnicodeError as error:
        raise complaints.fatal(f"it is not {encoding} ({error}); {_ADVICE}") from None
    if not named and encoding not in _UNICODE and not text.isascii():
        line = next(line for line in text.split("\n") if not line.isascii())
        shown = quoted(" ".join(word for word in line.split(" ") if not word.isascii()))
        notes.append(
            f"{complaints.file} is not Unicode. It was read as {encoding}, which gives {shown}. "
            f"If that is wrong, name its encoding in {FILE}."
        )
    return text


def _detect(data: bytes, complaints: Complaints) -> str:
    # All code pages agree on ASCII, which would drown the few words that tell them apart.
    lines = (line for line in data.splitlines() if not line.isascii())
    phrases = (phrase for line in lines for phrase in _PHRASE.findall(line))
    telling = data if b"\0" in data else b" ".join(phrases)  # UTF-16 cannot be cut up by bytes
    if not telling:
        return "utf-8"
    verdict = chardet.detect(
        telling,
        max_bytes=len(telling) + 1,
        include_encodings=_UNICODE + _CODE_PAGES,
        no_match_encoding=None,
        compat_names=False,
    )
    encoding = verdict["encoding"]
    if encoding in _UNICODE:
        return encoding
    # A few accented words never make chardet confident, and most such files are Windows-1252.
    if encoding and telling.decode(encoding, "replace") == telling.decode("cp1252", "replace"):
        return "cp1252"
    if not encoding or verdict["confidence"] < _CONFIDENT:
        raise complaints.fatal(f"its encoding is unclear; {_ADVICE}")
    return encoding
