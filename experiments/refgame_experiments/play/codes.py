"""Participants' codes: which are legal, which look alike, and a researcher's list of them."""

import re
from pathlib import Path

from refgame_env.support.errors import RefgameError

RULE = "A code has up to 64 letters and digits, and may have - or _ inside."


def normal(typed: str) -> str:
    """So that someone who comes back as P07 is still p07."""
    return typed.strip().lower()


def is_legal(code: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", code))


def likeness(code: str) -> str:
    """The same for codes that differ only in punctuation or leading zeros: anna-07, anna 7."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]", "", code))


def read_code_list(path: Path) -> list[str]:
    """One code on each line. A spreadsheet's quotes and empty cells may stand around it."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise RefgameError(f"{path} is not UTF-8 text; save it as that") from None
    codes: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        if code := normal(line.strip().strip('",;')):
            if not is_legal(code):
                raise RefgameError(f"{path}, line {number}: {line!r:.80} is not one code. {RULE}")
            if codes.setdefault(code, number) != number:
                raise RefgameError(f"{path} has {code} twice, on lines {codes[code]} and {number}")
    if not codes:
        raise RefgameError(f"{path} has no codes; write one on each line")
    return list(codes)
