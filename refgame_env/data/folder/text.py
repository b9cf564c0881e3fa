"""From a file's bytes to its text."""

import chardet
import regex  # type: ignore[import-untyped]

from refgame_env.data.folder.complaints import Complaints, quoted
from refgame_env.data.folder.preferences import FILE

# What Excel writes, in the world's versions of Windows and on a Mac.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-32", "mac-roman", "mac-cyrillic"),
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
    *(f"cp{page}" for page in range(1250, 1258)),
)
# What a wrong code page makes of a word: a capital, a sign or another alphabet in the middle of it.
_GARBLED = regex.compile(
    r"\p{Ll}(?!\p{ASCII})\p{Lu}|\p{L}[•†‡‰¤¦§¨¬¯±¶÷]\p{L}|\p{Block=SpacingModifierLetters}"
    r"|\p{Latin}[\p{Cyrillic}\p{Greek}\p{Hebrew}\p{Arabic}\p{Thai}]"
)
_ENOUGH_LINES = 5  # to believe in any code page but the commonest
_ADVICE = f'save it as UTF-8, or name its encoding in {FILE}, as in encoding = "cp1252"'


def decode(data: bytes, encoding: str | None, complaints: Complaints, notes: list[str]) -> str:
    """The text, with every line ending as "\\n". A guess that is doubtful is refused."""
    # Plain lines say nothing of the encoding, and would drown the few that do.
    telling = [] if encoding else [line for line in data.splitlines() if not line.isascii()]
    if telling:
        guess = chardet.detect(
            b"\n".join(telling), include_encodings=_ENCODINGS, compat_names=False
        )
        encoding = guess["encoding"]
    encoding = encoding or "utf-8"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise complaints.fatal(f"there is no encoding {quoted(encoding)}", file=FILE) from None
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        raise complaints.fatal(f"line {line} is not {encoding}; {_ADVICE}") from None
    if "\0" in text[:4]:
        raise complaints.fatal(f"it is not text, or is UTF-16 with no byte-order mark; {_ADVICE}")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if telling and not encoding.startswith("utf"):
        garbled = _GARBLED.search(text)
        shown = _line_at(text, (garbled or regex.search(r"\P{ASCII}", text)).start())
        if garbled or (len(telling) < _ENOUGH_LINES and encoding != "cp1252"):
            raise complaints.fatal(f"its encoding is unclear: as {encoding}, {shown}; {_ADVICE}")
        notes.append(f"{complaints.file} is not Unicode. It was read as {encoding}, so {shown}.")
    return text


def _line_at(text: str, place: int) -> str:
    start = max(text.rfind("\n", 0, place) + 1, place - 60)
    line, number = text[start : place + 40].partition("\n")[0], text.count("\n", 0, place) + 1
    return f"line {number} reads {quoted(line)}"
