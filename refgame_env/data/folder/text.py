"""From a file to its text."""

import re
from itertools import filterfalse
from pathlib import Path

import chardet
import regex  # type: ignore[import-untyped]

from refgame_env.data.folder.complaints import Complaints, quoted
from refgame_env.data.folder.preferences import FILE
from refgame_env.support.progress import note

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# What Excel writes, in the world's versions of Windows and on a Mac.
_CODE_PAGES = (
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))),
    *("gb18030", "big5", "mac-roman", "mac-cyrillic"),
)
_ADVICE = f'save it as UTF-8, or name its encoding in {FILE}, as in encoding = "mac-roman"'

_WORD = re.compile(r"[\w\x80-\U0010ffff]+")
# Spellings that people hardly write, as in "cafŽ", "na•ve" and "ñîáàêà".
_GARBLED = regex.compile(r"\p{Ll}(?![A-Z])\p{Lu}|\p{L}(?![A-Z])[\p{Lu}‡‰•§]\p{Ll}|[¡-ÿ]{4}")
_WORDS_SHOWN = 8


def read_text(path: Path, named: str | None, complaints: Complaints, notes: list[str]) -> str:
    """The text, with every line ending as "\\n"."""
    encoding = named or _guess(path.read_bytes())
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise complaints.fatal(f"there is no encoding {quoted(encoding)}", file=FILE) from None
    except UnicodeError as error:
        raise complaints.fatal(f"it is not {encoding} ({error}); {_ADVICE}") from None
    if not named and encoding not in _UNICODE and not text.isascii():
        _show_or_refuse(encoding, text, complaints)
        notes.append(f"{complaints.file} was read as {encoding}.")
    return text


def _guess(data: bytes) -> str:
    verdict = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=_UNICODE + _CODE_PAGES,
        no_match_encoding=None,
        compat_names=False,
    )
    return verdict["encoding"] or "utf-8"  # it names none for ASCII with a control character


def _show_or_refuse(encoding: str, text: str, complaints: Complaints) -> None:
    """A few words cannot tell code pages apart, so the user sees what the guess makes of them."""
    lines = "\n".join(filterfalse(str.isascii, text.split("\n")))
    words = list(filterfalse(str.isascii, dict.fromkeys(_WORD.findall(lines))))
    garbled = list(filter(_GARBLED.search, words))
    shown = quoted(" ".join((garbled or words)[:_WORDS_SHOWN]))
    if garbled:
        raise complaints.fatal(f"its encoding is unclear: as {encoding} it has {shown}; {_ADVICE}")
    note(f"{complaints.file} is not Unicode. As {encoding} it has {shown}; if wrong, {_ADVICE}.")
